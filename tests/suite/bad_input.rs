//! Files as people, editors, Windows and crashes leave them.

use serde_json::json;

use crate::generate::respelled;
use crate::scratch::{Launch, Scratch, essence, is, mentions, recorded};
use crate::script::Script;

const SAMPLES: [&str; 6] = [
    "0.134.0-windows/pytest_blocks",
    "0.177.4/poll_forever",
    "0.177.4/healthy",
    "0.136.0/stop_hook_blocks",
    "0.98.0/healthy",
    "0.136.0/interrupted",
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

/// Each with whether it is damage that has to be counted.
fn variants(clean: &str) -> Vec<(&'static str, Vec<u8>, bool)> {
    let lines: Vec<_> = clean.lines().collect();
    let (last, before) = lines.split_last().unwrap();
    let before = before.join("\n");
    let unknown = r#"{"timestamp":"2027-01-02T09:00:00.000Z","type":"novelty","payload":{"type":"task_complete"}}"#;
    let invalid = clean
        .replacen("Make the test", "Make \u{1} test", 1)
        .bytes()
        .map(|byte| if byte == 1 { 0xff } else { byte })
        .collect();
    vec![
        ("a BOM", format!("\u{feff}{clean}").into(), false),
        ("CRLF", clean.replace('\n', "\r\n").into(), false),
        (
            "UTF-16 LE",
            utf16(&clean.replace('\n', "\r\n"), u16::to_le_bytes),
            false,
        ),
        ("UTF-16 BE", utf16(clean, u16::to_be_bytes), false),
        (
            "zstd",
            zstd::encode_all(clean.as_bytes(), 1).unwrap(),
            false,
        ),
        (
            "pzstd",
            [
                &b"\x50\x2a\x4d\x18\0\0\0\0"[..],
                &zstd::encode_all(clean.as_bytes(), 1).unwrap(),
            ]
            .concat(),
            false,
        ),
        (
            "blank lines",
            format!("\n{}", clean.replace('\n', "\n \n")).into(),
            false,
        ),
        ("indents", clean.replace('\n', " \t\n  ").into(), false),
        (
            "other order and spacing",
            lines
                .iter()
                .map(|line| respelled(&serde_json::from_str(line).unwrap()) + "\n")
                .collect::<String>()
                .into(),
            false,
        ),
        ("no final newline", clean.trim_end().into(), false),
        (
            "a raw U+2028",
            clean.replace("Make the", "Make\u{2028}the").into(),
            false,
        ),
        (
            "unknown types",
            format!("{before}\n{unknown}\n{last}\n").into(),
            false,
        ),
        ("a lost newline", format!("{before}{last}\n").into(), false),
        (
            "a Markdown fence",
            format!("```json\n{clean}```\n").into(),
            true,
        ),
        ("a Ctrl-Z", format!("{before}\n{last}\x1a").into(), true),
        (
            "a prompt",
            format!("{before}\n{last}dev@box:~$ \n").into(),
            true,
        ),
        (
            "an HTML block",
            format!("<pre>{before}\n{last}</pre>\n").into(),
            true,
        ),
        (
            "an array",
            format!("[\n{}\n]\n", lines.join(",\n")).into(),
            true,
        ),
        (
            "an array on one line",
            format!("[{}]\n", lines.join(",")).into(),
            true,
        ),
        (
            "a retry of every record",
            lines
                .iter()
                .flat_map(|line| [r#"{"timestamp":"2027-01-02T09:0"#, line, "\n"])
                .collect::<String>()
                .into(),
            true,
        ),
        (
            "a stray payload",
            format!("{before}\n{{\"type\":\"token_count\"}}\n{last}\n").into(),
            false,
        ),
        ("no header", lines[4..].join("\n").into(), true),
        (
            "a torn last line",
            format!("{clean}{}", &last[..90]).into(),
            true,
        ),
        (
            "a retry on the same line",
            format!("{before}\n{}{last}\n", &last[..last.len() - 9]).into(),
            true,
        ),
        (
            "trailing NULs",
            format!("{clean}{}", "\0".repeat(5000)).into(),
            true,
        ),
        (
            "NULs before a record",
            format!("{before}\n\0\0\0{last}\n").into(),
            true,
        ),
        ("invalid UTF-8", invalid, true),
    ]
}

#[test]
fn each_variant_gives_the_clean_files_verdict_from_a_path_and_from_stdin() {
    let scratch = Scratch::new();
    for sample in SAMPLES {
        let clean = recorded(sample);
        let expected = essence(
            &scratch
                .ask_of(&["--json"], &scratch.file("clean.jsonl", &clean))
                .json(),
        );
        for (name, bytes, is_damage) in variants(&clean) {
            let verdict = scratch
                .ask_of(&["--json"], &scratch.file("variant.jsonl", &bytes))
                .json();
            assert_eq!(
                (essence(&verdict), verdict["warnings"][0].is_string()),
                (expected.clone(), is_damage),
                "{sample} with {name}"
            );
            let from_stdin = scratch.hangpoint(&["--json", "-"]).fed(bytes).json();
            assert_eq!(
                essence(&from_stdin),
                expected,
                "{sample} with {name} on stdin"
            );
        }
    }
}

#[test]
fn the_last_two_lines_of_an_open_turn_are_not_called_completed() {
    let text = recorded("0.136.0/stop_hook_blocks");
    let tail = text
        .lines()
        .skip(text.lines().count() - 2)
        .collect::<Vec<_>>()
        .join("\n");
    is(
        &Scratch::new().hangpoint(&["--json", "-"]).fed(tail).json(),
        "unfinished",
        "hook",
    );
}

#[test]
fn a_30_mb_line_is_read() {
    let verdict = Scratch::new().verdict(
        Script::at(0)
            .header()
            .turn()
            .command("cat big")
            .exits(0, &"x".repeat(30 << 20))
            .command("make"),
    );
    assert_eq!(
        (
            &verdict["hang_point"]["command"],
            &verdict["hang_point"]["line"]
        ),
        (&json!("make"), &json!(9))
    );
}

#[test]
fn damage_lowers_the_confidence_only_if_it_could_hide_an_output() {
    let (scratch, clean) = (Scratch::new(), recorded("0.98.0/shell_command_blocks"));
    let confidence = |torn: &str| {
        let text = format!("{clean}{{\"timestamp\":\"2027-01-02T09:41:00.000Z\",{torn}");
        scratch
            .ask_of(&["--json"], &scratch.file("torn.jsonl", text))
            .json()["hang_point"]["confidence"]
            .clone()
    };
    assert_eq!(
        confidence(r#""type":"event_msg","payload":{"type":"token_count","info":{"#),
        "high"
    );
    assert_eq!(
        confidence(
            r#""type":"response_item","payload":{"type":"function_call_output","call_id":"call_0"#
        ),
        "medium"
    );
}

#[test]
fn what_is_no_rollout_is_named() {
    let scratch = Scratch::new();
    let cases = [
        ("", "it is empty"),
        ("\n\n", "it is empty"),
        (
            "{\"type\":\"thread.started\",\"thread_id\":\"x\"}\n{\"type\":\"turn.completed\"}\n",
            "`codex exec --json`",
        ),
        (
            "{\"session_id\":\"x\",\"ts\":1,\"text\":\"hi\"}\n",
            "history.jsonl",
        ),
        ("{\n  \"timestamp\": 1\n}\n", "`jq -c .`"),
        ("[\n  {\n", "`jq -c '.[]'`"),
        ("BZh91AY", "archive"),
        ("\x1b[1;39m{", "colour codes"),
        ("OpenAI Codex v0.136.0\n", "not JSON Lines"),
        (
            "{\"type\":\"user\",\"message\":{\"role\":\"user\"}}\n",
            "no record of a type",
        ),
    ];
    for (text, cause) in cases {
        assert_eq!(
            scratch
                .ask_of(&["--json"], &scratch.file("other.jsonl", text))
                .exits(2)
                .says(cause)
                .stdout,
            ""
        );
    }
}

#[test]
fn a_mangled_rollout_gets_its_cause_and_no_verdict() {
    let scratch = Scratch::new();
    for (sample, other) in SAMPLES.iter().zip(SAMPLES.iter().cycle().skip(1)) {
        let clean = recorded(sample);
        let lines: Vec<_> = clean.lines().collect();
        let (start, end) = clean.split_at(clean.match_indices('\n').nth(5).unwrap().0 + 1);
        let each = |change: &dyn Fn(&str) -> Vec<u8>| {
            lines
                .iter()
                .map(|line| change(line))
                .collect::<Vec<_>>()
                .join(&b'\n')
        };
        let payload = |line: &str| {
            serde_json::from_str::<serde_json::Value>(line).unwrap()["payload"].to_string()
        };
        let cases = [
            (
                format!("{clean}{}", recorded(other)).into(),
                "several sessions",
            ),
            (
                lines
                    .iter()
                    .rev()
                    .flat_map(|line| [line, "\n"])
                    .collect::<String>()
                    .into(),
                "out of order",
            ),
            (
                each(&|line| line.as_bytes().chunks(200).collect::<Vec<_>>().join(&b'\n')),
                "wrapped or cut",
            ),
            (
                each(&|line| line.bytes().take(200).collect()),
                "wrapped or cut",
            ),
            (each(&|line| payload(line).into()), "lost their envelopes"),
            (
                [start.as_bytes(), &utf16(end, u16::to_le_bytes)].concat(),
                "mixes encodings",
            ),
            (
                [&utf16(start, u16::to_le_bytes), end.as_bytes()].concat(),
                "mixes encodings",
            ),
            (
                [&utf16(start, u16::to_be_bytes), end.as_bytes()].concat(),
                "mixes encodings",
            ),
            (
                utf16(&clean, u16::to_le_bytes)[2..].to_vec(),
                "no byte order mark",
            ),
            (
                zstd::encode_all(clean.as_bytes(), 1).unwrap()[..500].to_vec(),
                "zstd data is cut short",
            ),
        ];
        for (bytes, cause) in cases {
            let ran = scratch.ask_of(&["--json"], &scratch.file("mangled.jsonl", bytes));
            assert!(
                ran.stdout.is_empty() && ran.stderr.contains(cause),
                "{sample}: {cause}: {}",
                ran.stderr
            );
        }
    }
}

#[test]
fn a_turn_of_unknown_records_is_never_called_completed() {
    let verdict = Scratch::new().verdict(
        Script::at(0)
            .header()
            .record("turn_v2", json!({"type": "task_complete"})),
    );
    is(&verdict, "unfinished", "startup");
    mentions(&verdict["warnings"], "unknown type");
}

#[test]
fn no_control_character_from_a_log_reaches_the_terminal() {
    let (scratch, mut log) = (Scratch::new(), Script::at(0));
    let nasty = "x\x1b]0;owned\x07\u{9b}2J\u{202e}\r\x08y";
    log.context = json!({"cwd": nasty, "model": nasty, "approval_policy": nasty});
    log.header_with(json!({"cli_version": nasty, "originator": nasty}))
        .turn()
        .call(nasty, json!({}))
        .output("")
        .background(nasty, 1);
    log.poll(1).still_runs(1, nasty).poll(1).save(&scratch.home);
    for command in [
        &[][..],
        &["--json"],
        &["scan"],
        &["timeline"],
        &["watch"],
        &["report", "--include-commands"],
        &[nasty],
    ] {
        let ran = scratch.ask(command);
        let text = ran.stdout + &ran.stderr;
        assert!(
            !text.is_empty()
                && !text.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}', '\r', '\x08']),
            "{command:?}: {text:?}"
        );
    }
}
