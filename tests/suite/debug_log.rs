//! Codex's debug log as evidence. The rows have the form that 0.136 and 0.177 write.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use crate::scratch::{Scratch, is};
use crate::script::Script;

const REQUEST: &str =
    "model_client.stream_responses_api{}:responses.stream_request: Request completed";

fn waiting() -> Script {
    Script::at(0)
        .header_with(json!({"source": "vscode", "originator": "codex_vscode"}))
        .turn()
        .ran("ls")
        .clone()
}

/// The connection stays open, with all its rows in the write-ahead log, as a live Codex's does.
fn logged(scratch: &Scratch, log: &Script, rows: &[(&str, String)]) -> Connection {
    let connection = Connection::open(scratch.home.join("logs_2.sqlite")).unwrap();
    connection
        .execute_batch("PRAGMA journal_mode=WAL; CREATE TABLE logs (ts, ts_nanos, level, feedback_log_body, thread_id)")
        .unwrap();
    for (index, (level, body)) in (1..).zip(rows) {
        connection
            .execute(
                "INSERT INTO logs VALUES (?1, 0, ?2, ?3, ?4)",
                (log.now().unix_millis() / 1000 + index, level, body, &log.id),
            )
            .unwrap();
    }
    connection
}

#[test]
fn it_settles_a_compaction_and_leaves_the_home_as_it_was() {
    let (scratch, log) = (Scratch::new(), waiting());
    let codex = logged(
        &scratch,
        &log,
        &[(
            "DEBUG",
            format!("turn{{}}:run_turn:run_auto_compact{{}}:{REQUEST}"),
        )],
    );
    codex.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let files = || {
        ["", "-wal", "-shm"].map(|ending| {
            fs::metadata(scratch.home.join(format!("logs_2.sqlite{ending}")))
                .ok()
                .map(|file| (file.len(), file.modified().unwrap()))
        })
    };
    let before = files();
    let verdict = scratch.verdict(&log);
    is(&verdict, "unfinished", "compaction");
    assert_eq!(
        (&verdict["hang_point"]["confidence"], files()),
        (&json!("high"), before)
    );
    drop(codex);
    let before = files();
    is(&scratch.verdict(&log), "unfinished", "compaction");
    assert_eq!(files(), before);
}

#[test]
fn it_shows_retries() {
    let (scratch, log) = (Scratch::new(), waiting());
    let rows = [
        (
            "DEBUG",
            format!("run_turn:run_sampling_request{{}}:{REQUEST}"),
        ),
        (
            "WARN",
            "stream connection failed; waiting to retry".to_owned(),
        ),
    ];
    let _codex = logged(&scratch, &log, &rows);
    assert_eq!(
        scratch.verdict(&log)["hang_point"]["cause"],
        "provider_unreachable"
    );
}

#[test]
fn one_that_has_changed_or_is_broken_is_no_evidence() {
    let (scratch, log) = (Scratch::new(), waiting());
    logged(&scratch, &log, &[])
        .execute_batch("ALTER TABLE logs DROP COLUMN level")
        .unwrap();
    is(&scratch.verdict(&log), "unfinished", "model");
    scratch.file("codex/logs_3.sqlite", "not a database");
    is(&scratch.verdict(&log), "unfinished", "model");
}
