//! What `run` and `watch` cost beside the Codex that they look after.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use hangpoint::agents::codex::exec::scripted_model::{Move, ScriptedModel};
use hangpoint::contract::{Status, Verdict};
use hangpoint::os;
use hangpoint::util::time::Time;

use crate::inputs::{self, folder};
use crate::measure::{Case, Table, medians};
use crate::peers;

pub fn run_and_watch() {
    let stand_in = peers::stand_in();
    println!("\n### `run` and `watch`\n\n| measure | result |\n|---|--:|");
    print_added_time("the stand-in", &stand_in);
    print_added_time(&format!("Codex {}", peers::CODEX_VERSION), &peers::codex());
    print_costs_of_waiting(&stand_in);
    print_time_to_end("obeys", "turn call tree hang", &stand_in);
    print_time_to_end("ignores", "turn call tree deaf hang", &stand_in);
}

/// `ps` and `watch --all`, with 20 live sessions in a home of 10,000.
pub fn many_live_sessions() {
    let (stand_in, home) = (peers::stand_in(), inputs::small_sessions(10_000));
    let start = |steps: &str, line: &str| with_steps(steps, line, &stand_in).command(&home);
    let steps = [
        "turn call command hang",
        "turn hang",
        "turn work=100000",
        "turn complete hang",
    ];
    let mut agents: Vec<_> = steps
        .iter()
        .cycle()
        .take(20)
        .map(|steps| start(steps, "{} app").spawn().unwrap())
        .collect();
    sleep(Duration::from_secs(1));
    Table::new("20 live sessions in a home of 10,000", &home)
        .lines(&["hangpoint ps", "hangpoint ps --json"])
        .print();

    println!("\n| measure | result |\n|---|--:|");
    let mut watch = start("", "hangpoint watch --all").spawn().unwrap();
    sleep(Duration::from_secs(2));
    for name in [
        "watch --all",
        "watch --all, 20 s later",
        "watch --all, 40 s later",
    ] {
        print_cost(name, &[watch.id()]);
    }
    let mut eager = start("", "hangpoint watch --all --json --stall 20s")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    agents.push(start("turn hang", "{} app").spawn().unwrap());
    let verdicts = BufReader::new(eager.stdout.take().unwrap()).lines();
    let mut verdicts =
        verdicts.map(|line| serde_json::from_str::<Verdict>(&line.unwrap()).unwrap());
    let is_it = |verdict: &Verdict| {
        verdict.status == Status::Hung
            && verdict.live.as_ref().map(|live| live.pid) == agents.last().map(Child::id)
    };
    let since = verdicts
        .find(is_it)
        .and_then(|verdict| verdict.hang_point?.since)
        .unwrap();
    println!(
        "| from a stall until `watch --all` tells of it | {:.2} s |",
        Time::now().since(since).as_secs_f64() - 20.0
    );

    let logs = os::written_files(&agents.iter().map(Child::id).collect::<Vec<_>>(), "jsonl");
    for child in agents.iter_mut().chain([&mut watch, &mut eager]) {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    for log in logs.files {
        fs::remove_file(log.path).unwrap();
    }
}

fn home() -> PathBuf {
    folder().join("guarded")
}

fn clear_home() {
    let sessions = home().join("sessions");
    if sessions.exists() {
        fs::remove_dir_all(sessions).unwrap();
    }
    fs::create_dir_all(home()).unwrap();
}

/// A command line in which `{}` is `codex`. If that is the stand-in, it takes these steps.
fn with_steps(steps: &str, line: &str, codex: &Path) -> Case {
    let notes = format!("STAND_IN_NOTES={}", folder().display());
    Case::new(line, codex).under(&["env", &notes, &format!("STAND_IN={steps}")])
}

fn start(steps: &str, line: &str, codex: &Path) -> Child {
    let mut command = with_steps(steps, line, codex).command(&home());
    command.spawn().unwrap()
}

fn print_added_time(name: &str, codex: &Path) {
    let model = ScriptedModel::serve(|_| vec![Move::answer("Done.")]).unwrap();
    let settings = model.settings().map(|setting| format!("-c {setting}"));
    let settings = settings.join(" ") + " -c analytics.enabled=false";
    let lines = [
        &format!("{{}} exec -s danger-full-access --skip-git-repo-check {settings} Go."),
        "{} --version",
        &format!("hangpoint run --role builder --codex {{}} Go. -- {settings}"),
    ];
    let cases = lines.map(|line| with_steps("turn answer", line, codex));
    // The answer is a small difference between large times, so it takes many runs.
    let [direct, version, guarded] = medians(&home(), &cases, 101, clear_home)[..] else {
        unreachable!("there is a time for each case");
    };
    println!(
        "| added to a run of {name} ({direct:.0} ms), beyond asking its version ({version:.0} ms) \
         | {:.1} ms |",
        guarded - version - direct
    );
}

fn print_costs_of_waiting(stand_in: &Path) {
    clear_home();
    let line = "hangpoint run --role builder --codex {} Go.";
    let mut run = start("turn call command hang", line, stand_in);
    sleep(Duration::from_secs(2));
    let pids: Vec<_> = os::table()
        .iter()
        .filter(|process| process.name == "hangpoint")
        .map(|process| process.pid)
        .collect();
    print_cost("run", &pids);

    let mut watch = start("", "hangpoint watch", stand_in);
    sleep(Duration::from_secs(1));
    print_cost("watch", &[watch.id()]);
    run.kill().unwrap();
    run.wait().unwrap();
    watch.wait().unwrap();
}

fn print_cost(name: &str, pids: &[u32]) {
    const WATCHED: Duration = Duration::from_secs(20);
    let before = cpu_time(pids);
    sleep(WATCHED);
    let percent = (cpu_time(pids) - before).div_duration_f64(WATCHED) * 100.0;
    let memory = resident_bytes(pids) as f64 / f64::from(1 << 20);
    println!("| `{name}` while it waits | {percent:.2}% of a core, {memory:.0} MiB |");
}

fn print_time_to_end(conduct: &str, steps: &str, stand_in: &Path) {
    let started = Instant::now();
    let line = "hangpoint run --role builder --timeout 2s --codex {} Go.";
    let status = start(steps, line, stand_in).wait().unwrap();
    assert_eq!(status.code(), Some(124));
    println!(
        "| from a deadline until a stubborn tree is gone, where Codex {conduct} the interrupt \
         | {:.2} s |",
        started.elapsed().as_secs_f64() - 2.0
    );
}

/// The time that all threads of these processes have run.
fn cpu_time(pids: &[u32]) -> Duration {
    let mut nanos = 0;
    for pid in pids {
        for thread in fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten() {
            nanos += number_in(thread.path().join("schedstat"), 0);
        }
    }
    Duration::from_nanos(nanos)
}

fn resident_bytes(pids: &[u32]) -> u64 {
    let pages = |pid| number_in(format!("/proc/{pid}/statm"), 1);
    pids.iter().map(pages).sum::<u64>() * rustix::param::page_size() as u64
}

/// The number at this place in a file under `/proc`, or 0 if the file has gone.
fn number_in(path: impl AsRef<Path>, place: usize) -> u64 {
    let text = fs::read_to_string(path).unwrap_or_default();
    let word = text.split_whitespace().nth(place);
    word.map_or(0, |word| word.parse().unwrap())
}
