//! Timing commands side by side.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use crate::inputs::folder;

/// How long the commands of one table are run in turn.
const BUDGET: Duration = Duration::from_secs(8);
const LEAST_RUNS: usize = 7;
const MOST_RUNS: usize = 200;
const HANGPOINT: &str = env!("CARGO_BIN_EXE_hangpoint");
/// The variable that names another build of hangpoint, to be measured beside this one.
const BASELINE: &str = "HANGPOINT_BENCH_BASELINE";

/// One command line.
#[derive(Clone)]
pub struct Case {
    label: String,
    words: Vec<String>,
    stdin: Option<PathBuf>,
}

/// Commands that are measured on one input. Each ratio is to the first.
pub struct Table {
    title: String,
    /// A file, or the home that the commands are given.
    input: PathBuf,
    cache: Cache,
    cases: Vec<Case>,
}

/// Whether the input is in the page cache when a command starts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cache {
    Warm,
    Cold,
}

impl Case {
    /// `{}` in `line` stands for `path`, and `< {}` at its end makes that the standard input.
    pub fn new(line: &str, path: &Path) -> Self {
        let (command, stdin) = match line.strip_suffix(" < {}") {
            Some(command) => (command, Some(path.to_owned())),
            None => (line, None),
        };
        let word = |word: &str| match word {
            "hangpoint" => HANGPOINT.to_owned(),
            _ => word.replace("{}", path.to_str().unwrap()),
        };
        Self {
            label: command.replace(" {}", ""),
            words: command.split(' ').map(word).collect(),
            stdin,
        }
    }

    pub fn named(mut self, label: &str) -> Self {
        label.clone_into(&mut self.label);
        self
    }

    /// The same command as the arguments of another, such as `env`.
    pub fn under(mut self, wrapper: &[&str]) -> Self {
        let words = wrapper.iter().map(|word| word.to_string());
        self.words.splice(0..0, words);
        self
    }

    pub fn command(&self, home: &Path) -> Command {
        let stdin = match &self.stdin {
            Some(path) => File::open(path).unwrap().into(),
            None => Stdio::null(),
        };
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .current_dir(folder())
            .env("HOME", folder())
            .env("CODEX_HOME", home)
            .env_remove("CLAUDE_CONFIG_DIR")
            .env_remove("XDG_STATE_HOME")
            .stdin(stdin)
            // To a file and not the null device, where some tools stop at the first match.
            .stdout(File::create(folder().join("stdout")).unwrap())
            .stderr(Stdio::null());
        command
    }

    fn time(&self, home: &Path) -> Duration {
        let mut command = self.command(home);
        let started = Instant::now();
        let status = command.status();
        let elapsed = started.elapsed();
        let status = status.unwrap_or_else(|error| panic!("{}: {error}", self.words[0]));
        assert!(
            matches!(status.code(), Some(0 | 1)),
            "{} ended with {status}",
            self.label
        );
        elapsed
    }

    /// The peak in MiB, by GNU time: a direct child would start out with this process's own peak.
    fn peak_memory(&self, home: &Path) -> f64 {
        let timed = ["/usr/bin/time", "-q", "-f", "%M", "-o", "memory"];
        self.clone().under(&timed).time(home);
        let report = fs::read_to_string(folder().join("memory")).unwrap();
        report.trim().parse::<f64>().unwrap() / 1024.0
    }
}

impl Table {
    pub fn new(title: &str, input: &Path) -> Self {
        Self {
            title: title.to_owned(),
            input: input.to_owned(),
            cache: Cache::Warm,
            cases: Vec::new(),
        }
    }

    /// Adds a row for each command line, in which `{}` stands for the input.
    pub fn lines(mut self, lines: &[&str]) -> Self {
        for line in lines {
            let case = Case::new(line, &self.input);
            self = self.case(case);
        }
        self
    }

    pub fn case(mut self, case: Case) -> Self {
        self.cases.push(case.clone());
        if case.words[0] == HANGPOINT
            && let Ok(baseline) = env::var(BASELINE)
        {
            let mut other = case;
            other.words[0] = baseline;
            other.label = other.label.replacen("hangpoint", "baseline", 1);
            self.cases.push(other);
        }
        self
    }

    /// Drops the input from the page cache before each command.
    pub fn cold(mut self) -> Self {
        self.cache = Cache::Cold;
        self
    }

    /// Measures the commands, and prints the table as Markdown.
    pub fn print(self) {
        let input = &self.input;
        // These first runs also warm the cache.
        let peaks: Vec<_> = self
            .cases
            .iter()
            .map(|one| one.peak_memory(input))
            .collect();
        let times = medians(input, &self.cases, LEAST_RUNS, || {
            if self.cache == Cache::Cold {
                evict(input);
            }
        });
        let bytes: u64 = files(input)
            .map(|path| path.metadata().unwrap().len())
            .sum();
        println!("\n### {} ({} MB)\n", self.title, bytes / 1_000_000);
        println!("| command | ms | ratio | peak MiB |\n|---|--:|--:|--:|");
        for ((case, time), peak) in self.cases.iter().zip(&times).zip(peaks) {
            let digits = usize::from(*time < 100.0);
            let ratio = time / times[0];
            println!(
                "| `{}` | {time:.digits$} | {ratio:.2} | {peak:.0} |",
                case.label
            );
        }
    }
}

/// The median milliseconds of each case. They run in turn, each after `prepare`.
pub fn medians(home: &Path, cases: &[Case], least_runs: usize, prepare: impl Fn()) -> Vec<f64> {
    let started = Instant::now();
    let mut times = vec![Vec::new(); cases.len()];
    let mut runs = 0;
    while runs < least_runs || (started.elapsed() < BUDGET && runs < MOST_RUNS) {
        for (case, times) in cases.iter().zip(&mut times) {
            prepare();
            times.push(case.time(home));
        }
        runs += 1;
    }
    let median = |mut times: Vec<Duration>| {
        times.sort();
        times[runs / 2].as_secs_f64() * 1000.0
    };
    times.into_iter().map(median).collect()
}

fn files(path: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(path)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
}

/// Drops the files under `path` from the page cache.
fn evict(path: &Path) {
    for path in files(path) {
        let file = File::open(path).unwrap();
        file.sync_data().unwrap();
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
    }
}
