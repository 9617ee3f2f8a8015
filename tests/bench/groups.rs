//! What is measured, and against what.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{env, fs};

use hangpoint::agents::codex::exec::scripted_model::{Move, ScriptedModel};
use hangpoint::os;

use crate::inputs::{self, folder, kept};
use crate::measure::{Case, case, evict, medians, table, usage};

const GROUPS: [(&str, fn()); 7] = [
    ("session", session),
    ("scan", scan),
    ("many", many),
    ("giant", giant),
    ("shapes", shapes),
    ("cold", cold),
    ("run", guard),
];

/// The base rule in jq: the calls that never get an output.
const PAIRING: &str = r#"reduce (inputs | .payload | select(.call_id? and (.type | test("call")))) as $p
    ({}; if $p.type | endswith("_output") then del(.[$p.call_id]) else .[$p.call_id] = $p.name end)"#;

pub fn run() {
    fs::create_dir_all(folder()).unwrap();
    if env::var_os("HANGPOINT_BENCH_ISOLATED").is_none() {
        let done = |command: &mut Command| assert!(command.status().unwrap().success());
        kept("npm", |path| {
            done(
                Command::new("npm")
                    .args([
                        "install",
                        "--silent",
                        "ccusage@20.0.24",
                        "@openai/codex@0.177.4",
                        "--prefix",
                    ])
                    .arg(path),
            )
        });
        done(Command::new(env!("CARGO")).args([
            "build",
            "--quiet",
            "--release",
            "--example",
            "codex",
        ]));
        // From here on, loopback is the only network, and the process table is the benchmark's own.
        let mut isolated = Command::new("unshare");
        isolated.args([
            "--map-root-user",
            "--net",
            "--pid",
            "--fork",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-c",
            "ip link set lo up && \"$@\"; exit $?",
            "bench",
        ]);
        panic!(
            "{}",
            isolated
                .args(env::args())
                .env("HANGPOINT_BENCH_ISOLATED", "1")
                .exec()
        );
    }
    fs::write(folder().join("pairing.jq"), PAIRING).unwrap();
    let wanted: Vec<_> = env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    GROUPS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
        .for_each(|(_, group)| group());
}

fn cases(labels: &[&str], path: &Path) -> Vec<Case> {
    labels.iter().map(|label| case(label, path)).collect()
}

fn warm(title: &str, path: &Path, labels: &[&str]) {
    table(title, path, &cases(labels, path), || {});
}

/// ccusage's own binary, without the Node launcher before it.
fn ccusage(home: &Path) -> Case {
    let is_it = |path: &PathBuf| {
        path.ends_with("bin/ccusage") && path.to_string_lossy().contains("@ccusage")
    };
    let binary = walkdir::WalkDir::new(folder().join("npm"))
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .find(is_it)
        .unwrap();
    fs::set_permissions(&binary, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    case(
        &format!("{} codex session --offline --json", binary.display()),
        home,
    )
    .named("ccusage codex session")
}

fn session() {
    let home = inputs::home("small", 20, 400_000, 15);
    let mut writer = inputs::Writer::new(30);
    let path = writer.log.path_in(&home);
    writer.write(&path, 500_000, 15, true);
    let compressed = folder().join("ordinary.jsonl.zst");
    fs::write(
        &compressed,
        zstd::encode_all(fs::File::open(&path).unwrap(), 3).unwrap(),
    )
    .unwrap();
    let mut all = cases(
        &[
            "hangpoint {}",
            "hangpoint --json {}",
            "hangpoint --full {}",
            "hangpoint - < {}",
            "hangpoint timeline {}",
            "hangpoint timeline --json {}",
            "hangpoint report {}",
            "hangpoint report --json {}",
            "hangpoint report --skeleton out.jsonl {}",
            "hangpoint watch {}",
            "hangpoint watch --json {}",
            "wc -l {}",
            "rg -c call_id {}",
            "jq -nf pairing.jq {}",
        ],
        &path,
    );
    all.splice(
        1..1,
        [
            case("hangpoint", &path).named("hangpoint (the newest)"),
            case(&format!("hangpoint {}", writer.log.id), &path).named("hangpoint ID"),
            case("hangpoint {}", &compressed).named("hangpoint FILE.zst"),
        ],
    );
    all[0].label += " FILE";
    table("One session of 500 KB, in a home of 21", &home, &all, || {});
}

fn scans(title: &str, home: &Path, prepare: impl Fn()) {
    let labels = [
        "rg -c call_id {}",
        "hangpoint",
        "hangpoint scan",
        "hangpoint scan --all",
        "hangpoint scan --all --json",
    ];
    let mut all = cases(&labels, home);
    all.push(ccusage(home));
    table(title, home, &all, prepare);
}

fn thousand() -> PathBuf {
    inputs::home("thousand", 1000, 510_000, 15)
}

fn small_sessions(count: u64) -> PathBuf {
    inputs::home(&format!("many-{count}"), count, 15_000, 15)
}

fn family(children: u64) -> PathBuf {
    inputs::families(&format!("family-{children}"), 1, children, 200_000)
}

fn scan() {
    scans("1,000 sessions, 500 MB", &thousand(), || {});
    scans(
        "1,000 sessions of one turn each, 500 MB",
        &inputs::home("single-turns", 1000, 510_000, usize::MAX),
        || {},
    );
    scans(
        "100 sessions, 50 MB",
        &inputs::home("hundred", 100, 510_000, 15),
        || {},
    );
    scans("One session with 500 sub-agents", &family(500), || {});
    for (title, file) in [
        ("30 lines of 20 MB", inputs::long_lines(30)),
        ("a million calls", inputs::one_turn(1_000_000)),
        ("10 GB", inputs::session("10gb", 10_000_000_000, 15)),
    ] {
        scans(
            &format!("A home with one session of {title}"),
            &inputs::home_around(&file),
            || {},
        );
    }
}

fn many() {
    for count in [5000, 10_000, 50_000] {
        scans(
            &format!("{count} small sessions"),
            &small_sessions(count),
            || {},
        );
    }
    scans(
        "2,000 small sessions that each wait for 4 sub-agents",
        &inputs::families("families", 2000, 4, 15_000),
        || {},
    );
}

fn giant() {
    let all = [
        "wc -l {}",
        "rg -c call_id {}",
        "hangpoint {}",
        "hangpoint --json {}",
        "hangpoint --full {}",
        "hangpoint - < {}",
        "hangpoint timeline {}",
        "hangpoint report --skeleton out.jsonl {}",
    ];
    warm(
        "One file of 2 GB",
        &inputs::session("2gb", 2_000_000_000, 15),
        &all,
    );
    warm(
        "One turn of 2 GB",
        &inputs::session("2gb-turn", 2_000_000_000, usize::MAX),
        &["wc -l {}", "hangpoint {}", "hangpoint --full {}"],
    );
    for (title, size) in [("1 GB", 1_000_000_000), ("10 GB", 10_000_000_000)] {
        warm(
            &format!("One file of {title}"),
            &inputs::session(&title.replace(" GB", "gb"), size, 15),
            &["wc -l {}", "hangpoint {}", "hangpoint --full {}"],
        );
    }
}

fn shapes() {
    let all = [
        "rg -c call_id {}",
        "hangpoint {}",
        "hangpoint --full --json {}",
        "hangpoint timeline {}",
        "hangpoint timeline --json {}",
        "hangpoint report {}",
        "hangpoint report --skeleton out/skeleton.jsonl {}",
    ];
    fs::create_dir_all(folder().join("out")).unwrap();
    [100_000, 1_000_000].into_iter().for_each(|calls| {
        warm(
            &format!("One turn of {calls} calls"),
            &inputs::one_turn(calls),
            &all,
        )
    });
    [3, 30].into_iter().for_each(|lines| {
        warm(
            &format!("{lines} lines of 20 MB"),
            &inputs::long_lines(lines),
            &all,
        )
    });
    [50, 500]
        .into_iter()
        .for_each(|children| warm(&format!("{children} sub-agents"), &family(children), &all));
}

fn cold() {
    for (title, home) in [
        ("1,000 sessions, 500 MB", thousand()),
        ("5000 small sessions", small_sessions(5000)),
    ] {
        scans(&format!("Cold cache: {title}"), &home, || evict(&home));
    }
    let file = inputs::session("2gb", 2_000_000_000, 15);
    table(
        "Cold cache: one file of 2 GB",
        &file,
        &cases(&["wc -l {}", "hangpoint {}", "hangpoint --full {}"], &file),
        || evict(&file),
    );
}

fn guard() {
    let home = folder().join("guarded");
    let fresh_home =
        || drop(fs::remove_dir_all(home.join("sessions")).or_else(|_| fs::create_dir_all(&home)));
    let stand_in = Path::new(env!("CARGO_BIN_EXE_hangpoint")).with_file_name("examples/codex");
    let settings = ScriptedModel::serve(|_| vec![Move::answer("Done.")])
        .unwrap()
        .settings()
        .map(|setting| format!("-c {setting}"))
        .join(" ")
        + " -c analytics.enabled=false";
    println!("\n### `run` and `watch`\n\n| measure | result |\n|---|--:|");
    let notes = format!("STAND_IN_NOTES={}", folder().display());
    let with_steps = |steps: &str, mut case: Case| {
        case.words.splice(
            0..0,
            ["env".to_owned(), notes.clone(), format!("STAND_IN={steps}")],
        );
        case
    };
    for (name, codex) in [
        ("the stand-in", stand_in.clone()),
        (
            "Codex 0.177.4",
            folder().join("npm/node_modules/.bin/codex"),
        ),
    ] {
        let direct =
            format!("{{}} exec -s danger-full-access --skip-git-repo-check {settings} Go.");
        let guarded = format!("hangpoint run --role builder --codex {{}} Go. -- {settings}");
        let times = medians(
            &home,
            &[&direct, "{} --version", &guarded]
                .map(|label| with_steps("turn answer", case(label, &codex))),
            // The answer is a small difference between large times.
            101,
            fresh_home,
        );
        println!(
            "| added to a run of {name} ({:.0} ms), beyond asking its version ({:.0} ms) | {:.1} ms |",
            times[0],
            times[1],
            times[2] - times[1] - times[0]
        );
    }
    let start = |steps, label: &str| {
        with_steps(steps, case(label, &stand_in))
            .command(&home)
            .spawn()
            .unwrap()
    };
    let waiting = |name: &str, pids: &[u32]| {
        let (before, span) = (usage(pids).0, Duration::from_secs(20));
        sleep(span);
        let (after, memory) = usage(pids);
        println!(
            "| `{name}` while it waits | {:.2}% of a core, {memory:.0} MiB |",
            (after - before).as_secs_f64() / span.as_secs_f64() * 100.0
        );
    };
    fresh_home();
    let mut run = start(
        "turn call command hang",
        "hangpoint run --role builder --codex {} Go.",
    );
    sleep(Duration::from_secs(2));
    waiting(
        "run",
        &os::table()
            .iter()
            .filter(|process| process.name == "hangpoint")
            .map(|process| process.pid)
            .collect::<Vec<_>>(),
    );
    let mut watch = start("", "hangpoint watch");
    sleep(Duration::from_secs(1));
    waiting("watch", &[watch.id()]);
    run.kill()
        .and_then(|()| run.wait())
        .and_then(|_| watch.wait())
        .unwrap();
    for (name, steps) in [
        ("obeys", "turn call tree hang"),
        ("ignores", "turn call tree deaf hang"),
    ] {
        let started = Instant::now();
        assert_eq!(
            start(
                steps,
                "hangpoint run --role builder --timeout 2s --codex {} Go."
            )
            .wait()
            .unwrap()
            .code(),
            Some(124)
        );
        println!(
            "| from a deadline until a stubborn tree is gone, where Codex {name} the interrupt | {:.2} s |",
            started.elapsed().as_secs_f64() - 2.0
        );
    }
}
