//! Jobs with faults, under `run --retries` and under a loop of `timeout` and reruns.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use hangpoint::agents::codex::exec::scripted_model::ScriptedModel;
use hangpoint::os;
use rustix::process::{Pid, Signal, kill_process};

use crate::dice::Dice;
use crate::inputs::folder;
use crate::job::{Fault, Job, NO_OWN_RETRIES};
use crate::peers;

const JOBS: u64 = 50;
const STEPS: usize = 5;
/// The jobs mostly wait.
const AT_ONCE: usize = 10;
const FAULTS: [Fault; 6] = [
    Fault::StalledModel,
    Fault::StuckCommand,
    Fault::Loop,
    Fault::UsageLimit,
    Fault::ServerError,
    Fault::Crash,
];
/// Each is a script that gets hangpoint as `$0` and Codex as `$1`.
const RUNNERS: [(&str, &str); 2] = [
    (
        "`hangpoint run --retries 3`",
        r#""$0" run --role builder --codex "$1" --retries 3 --idle-timeout 8s --command-timeout 8s Go."#,
    ),
    (
        "`timeout 20 codex exec`, up to 4 times",
        r#"for try in 1 2 3 4; do timeout -k 2 20 "$1" exec -s danger-full-access --skip-git-repo-check Go. && break; done"#,
    ),
];

/// How one job went.
struct Outcome {
    is_finished: bool,
    done_twice: usize,
    survivors: usize,
}

pub fn soak() {
    println!("\n### {JOBS} jobs of {STEPS} steps, with one to three faults each\n");
    println!("| runner | jobs finished | steps done twice | survivors |\n|---|--:|--:|--:|");
    for (name, script) in RUNNERS {
        let next_seed = AtomicU64::new(0);
        let work = || -> Vec<_> {
            let seeds = std::iter::repeat_with(|| next_seed.fetch_add(1, Ordering::Relaxed));
            seeds
                .take_while(|seed| *seed < JOBS)
                .map(|seed| run_job(seed, script))
                .collect()
        };
        let outcomes: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = (0..AT_ONCE).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().unwrap())
                .collect()
        });
        let sum = |figure: fn(&Outcome) -> usize| outcomes.iter().map(figure).sum::<usize>();
        println!(
            "| {name} | {} | {} | {} |",
            sum(|job| job.is_finished.into()),
            sum(|job| job.done_twice),
            sum(|job| job.survivors)
        );
    }
}

/// One to three faults, each before another step.
fn faults(seed: u64) -> Vec<(usize, Fault)> {
    let mut dice = Dice::new(seed);

    let mut places: Vec<_> = (0..=STEPS).collect();
    (0..=dice.below(3))
        .map(|_| (places.remove(dice.below(places.len())), dice.pick(&FAULTS)))
        .collect()
}

fn run_job(seed: u64, script: &str) -> Outcome {
    let scratch = tempfile::tempdir_in(folder()).unwrap();
    let [home, work] = ["codex", "work"].map(|name| scratch.path().join(name));
    for folder in [&home, &work] {
        fs::create_dir(folder).unwrap();
    }
    let job = Arc::new(Job::new(STEPS, faults(seed), work.clone()));
    let model = job.clone();
    let url = ScriptedModel::serve(move |request| model.reply(request))
        .unwrap()
        .url;
    let config = format!(
        "model_provider = 'scripted'\n[analytics]\nenabled = false\n[model_providers.scripted]\n\
         name = 'scripted'\nbase_url = '{url}'\nwire_api = 'responses'\n{NO_OWN_RETRIES}"
    );
    fs::write(home.join("config.toml"), config).unwrap();
    let answer = scratch.path().join("answer");
    Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_hangpoint")])
        .arg(peers::codex())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", scratch.path())
        .env("CODEX_HOME", &home)
        .current_dir(&work)
        .stdin(Stdio::null())
        .stdout(fs::File::create(&answer).unwrap())
        .stderr(Stdio::null())
        .status()
        .unwrap();
    let effects = job.effects();
    Outcome {
        is_finished: fs::read_to_string(answer).unwrap() == "Done.\n" && !effects.contains(&0),
        done_twice: effects.iter().filter(|count| **count > 1).count(),
        survivors: end_survivors(&home),
    }
}

/// Ends the processes that have this job's home in their environment, and counts them.
fn end_survivors(home: &Path) -> usize {
    let mut all = os::table();
    os::add_details(&mut all);
    all.retain(|process| process.variable("CODEX_HOME").map(Path::new) == Some(home));
    for pid in all
        .iter()
        .filter_map(|process| Pid::from_raw(process.pid as i32))
    {
        let _ = kill_process(pid, Signal::KILL);
    }
    all.len()
}
