//! Timing commands side by side.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::inputs::folder;

/// How long the commands of one table are run in turn.
const BUDGET: Duration = Duration::from_secs(4);

pub struct Case {
    pub label: String,
    pub words: Vec<String>,
    pub stdin: Option<std::path::PathBuf>,
}

/// `{}` in the label stands for `path`, and `<` before it makes that the standard input.
pub fn case(label: &str, path: &Path) -> Case {
    let word = |word: &str| match word {
        "hangpoint" => env!("CARGO_BIN_EXE_hangpoint").to_owned(),
        _ => word.replace("{}", path.to_str().unwrap()),
    };
    let (command, stdin) = label
        .strip_suffix(" < {}")
        .map_or((label, None), |command| (command, Some(path.to_owned())));
    Case {
        label: label.replace(" < {}", "").replace(" {}", ""),
        words: command.split(' ').map(word).collect(),
        stdin,
    }
}

impl Case {
    pub fn named(self, label: &str) -> Self {
        Self {
            label: label.to_owned(),
            ..self
        }
    }

    pub fn command(&self, home: &Path) -> Command {
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            .current_dir(folder())
            .env("HOME", folder())
            .env("CODEX_HOME", home)
            .env_remove("XDG_STATE_HOME");
        command.stdin(
            self.stdin
                .as_ref()
                .map_or(Stdio::null(), |path| File::open(path).unwrap().into()),
        );
        // To a file and not the null device, where some tools stop at the first match.
        command
            .stdout(File::create(folder().join("stdout")).unwrap())
            .stderr(Stdio::null());
        command
    }

    fn time(&self, home: &Path) -> Duration {
        let (mut command, started) = (self.command(home), Instant::now());
        let status = command
            .status()
            .unwrap_or_else(|error| panic!("{}: {error}", self.words[0]));
        let elapsed = started.elapsed();
        assert!(
            matches!(status.code(), Some(0 | 1)),
            "{} ended with {status}",
            self.label
        );
        elapsed
    }

    /// In MiB, by GNU time: a direct child would start out with this process's own peak.
    fn peak_memory(&self, home: &Path) -> f64 {
        let report = folder().join("memory");
        let timed = [
            "/usr/bin/time",
            "-q",
            "-f",
            "%M",
            "-o",
            report.to_str().unwrap(),
        ]
        .map(str::to_owned);
        Self {
            label: self.label.clone(),
            words: [&timed[..], &self.words].concat(),
            stdin: self.stdin.clone(),
        }
        .time(home);
        std::fs::read_to_string(report)
            .unwrap()
            .trim()
            .parse::<f64>()
            .unwrap()
            / 1024.0
    }
}

/// The median time of each case, run in turn after `prepare`, at least this many times.
pub fn medians(home: &Path, cases: &[Case], least: usize, prepare: impl Fn()) -> Vec<f64> {
    let (started, mut times) = (Instant::now(), vec![Vec::new(); cases.len()]);
    while times[0].len() < least || started.elapsed() < BUDGET && times[0].len() < 200 {
        for (case, times) in cases.iter().zip(&mut times) {
            prepare();
            times.push(case.time(home));
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    times
        .iter()
        .map(|times| times[times.len() / 2].as_secs_f64() * 1000.0)
        .collect()
}

/// Prints a table in which each ratio is to the first case.
pub fn table(title: &str, home: &Path, cases: &[Case], prepare: impl Fn()) {
    let memory: Vec<_> = cases.iter().map(|case| case.peak_memory(home)).collect();
    let times = medians(home, cases, 3, prepare);
    println!("\n### {title}\n\n| command | ms | ratio | peak MiB |\n|---|--:|--:|--:|");
    for ((case, time), memory) in cases.iter().zip(&times).zip(memory) {
        let digits = usize::from(*time < 100.0);
        println!(
            "| `{}` | {time:.digits$} | {:.2} | {memory:.0} |",
            case.label,
            time / times[0]
        );
    }
}

/// Drops the files under `path` from the page cache.
pub fn evict(path: &Path) {
    for entry in walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let file = File::open(entry.path()).unwrap();
        file.sync_data().unwrap();
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
    }
}

/// The CPU time and the resident memory in MiB of some processes, with all their threads.
pub fn usage(pids: &[u32]) -> (Duration, f64) {
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let number = |text: &str, index: usize| {
        text.split_whitespace()
            .nth(index)
            .and_then(|number| number.parse::<u64>().ok())
            .unwrap_or(0)
    };
    let threads = pids.iter().flat_map(|pid| {
        std::fs::read_dir(format!("/proc/{pid}/task"))
            .unwrap()
            .flatten()
    });
    let nanos = threads
        .map(|thread| number(&read(format!("{}/schedstat", thread.path().display())), 0))
        .sum();
    let pages: u64 = pids
        .iter()
        .map(|pid| number(&read(format!("/proc/{pid}/statm")), 1))
        .sum();
    (
        Duration::from_nanos(nanos),
        (pages * rustix::param::page_size() as u64) as f64 / f64::from(1 << 20),
    )
}
