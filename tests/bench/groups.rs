//! What is measured, and against what.

use std::path::Path;
use std::{env, fs, process};

use crate::inputs::{self, folder, kept};
use crate::measure::{Case, Table};
use crate::rollout::Length;
use crate::{guard, peers};

/// Each group's name, and the function that prints its tables.
const GROUPS: &[(&str, fn())] = &[
    ("session", session),
    ("scan", scan),
    ("claude", claude),
    ("many", many),
    ("families", families),
    ("giant", giant),
    ("shapes", shapes),
    ("cold", cold),
    ("run", guard::run_and_watch),
    ("live", guard::many_live_sessions),
    ("soak", crate::soak::soak),
];

/// The base rule in jq: the calls that never get an output.
const PAIRING: &str = r#"reduce (inputs | .payload | select(.call_id? and (.type | test("call")))) as $p
    ({}; if $p.type | endswith("_output") then del(.[$p.call_id]) else .[$p.call_id] = $p.name end)"#;

/// Runs the groups that the command line names, or else all.
pub fn run() {
    let names: Vec<_> = GROUPS.iter().map(|(name, _)| *name).collect();
    let arguments = env::args().skip(1);
    let wanted: Vec<_> = arguments.filter(|word| !word.starts_with('-')).collect();
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("No group is named {unknown}. Try: {}", names.join(" "));
        process::exit(2);
    }
    peers::install_and_isolate();
    for (name, group) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            group();
        }
    }
}

fn session() {
    let (home, newest) = inputs::ordinary();
    let path = newest.path_in(&home);
    let compressed = kept("ordinary.jsonl.zst", |compressed| {
        let bytes = zstd::encode_all(fs::File::open(&path).unwrap(), 3).unwrap();
        fs::write(compressed, bytes).unwrap();
    });
    fs::write(folder().join("pairing.jq"), PAIRING).unwrap();
    let mut table = Table::new("One session of 500 KB, in a home of 21", &home)
        .case(Case::new("hangpoint {}", &path).named("hangpoint FILE"))
        .case(Case::new("hangpoint", &path).named("hangpoint (the newest)"))
        .case(Case::new(&format!("hangpoint {}", newest.id), &path).named("hangpoint ID"))
        .case(Case::new("hangpoint {}", &compressed).named("hangpoint FILE.zst"));
    for line in [
        "hangpoint --json {}",
        "hangpoint - < {}",
        "hangpoint timeline {}",
        "hangpoint report {}",
        "hangpoint report --skeleton out.jsonl {}",
        "hangpoint watch {}",
        "rg -c call_id {}",
        "jq -nf pairing.jq {}",
    ] {
        table = table.case(Case::new(line, &path));
    }
    table.print();
}

/// The table of the commands that look through a whole home.
fn scans(title: &str, home: &Path) -> Table {
    let ccusage = Case::new("{} codex session --offline --json", &peers::ccusage());
    Table::new(title, home)
        .lines(&[
            "rg -c call_id {}",
            "hangpoint scan",
            "hangpoint scan --json",
            "hangpoint scan --all --full",
            "hangpoint scan --all --json",
            "hangpoint stats",
        ])
        .case(Case::new("hangpoint", home).named("hangpoint (the newest)"))
        .case(ccusage.named("ccusage codex session"))
}

fn scan() {
    scans("682 sessions of the real mix", &inputs::real_mix()).print();
    scans("682 sessions of 0.177", &inputs::paginated_mix()).print();
}

fn claude() {
    let home = inputs::transcripts();
    let ccusage = Case::new("{} claude session --offline --json", &peers::ccusage())
        .under(&["env", &format!("CLAUDE_CONFIG_DIR={}", home.display())]);
    Table::new("682 transcripts of Claude Code", &home)
        .lines(&[
            "rg -c tool_use_id {}",
            "hangpoint scan {}",
            "hangpoint scan --json {}",
            "hangpoint stats {}",
        ])
        .case(ccusage.named("ccusage claude session"))
        .print();
}

fn many() {
    scans("10,000 small sessions", &inputs::small_sessions(10_000)).print();
    scans("50,000 small sessions", &inputs::small_sessions(50_000)).print();
}

fn families() {
    let home = inputs::families(1, 500, Length::Bytes(200_000));
    scans("One session with 500 sub-agents", &home)
        .lines(&[
            "hangpoint timeline",
            "hangpoint report --skeleton skeleton.jsonl",
        ])
        .print();
    let home = inputs::families(2000, 4, Length::Lines(12));
    scans("2,000 sessions that each wait for 4 sub-agents", &home).print();
}

/// The table of the commands that read one large file.
fn readings(title: &str, file: &Path) -> Table {
    Table::new(title, file).lines(&[
        "wc -l {}",
        "hangpoint {}",
        "hangpoint --full {}",
        "hangpoint - < {}",
        "hangpoint timeline {}",
        "hangpoint report --skeleton out.jsonl {}",
    ])
}

fn giant() {
    readings("One giant file", &inputs::giant()).print();
}

fn shapes() {
    readings("One turn of a million calls", &inputs::tiny_calls()).print();
    readings("30 lines of 20 MB", &inputs::long_lines()).print();
}

fn cold() {
    let mix = scans("Cold cache: the real mix", &inputs::real_mix());
    mix.cold().print();
    let home = inputs::small_sessions(10_000);
    let small = scans("Cold cache: 10,000 small sessions", &home);
    small.cold().print();
}
