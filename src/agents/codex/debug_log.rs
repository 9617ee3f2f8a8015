//! Codex's debug log, `logs_*.sqlite`, which the TUI, the IDE and the app server write.
//!
//! It shows two things that the rollout cannot: retries, and a compaction that has begun. Its
//! schema and its messages are Codex's private matter, so any surprise means "no evidence".

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::model::{Purpose, Requests};
use crate::util::time::Time;

/// Opening reads the whole write-ahead log, which has been reported to reach gigabytes.
const LARGEST_WAL: u64 = 128 << 20;
const TIME_LIMIT: Duration = Duration::from_millis(500);
const MOST_ROWS: u32 = 2000;

pub fn requests(home: &Path, thread: &str, since: Time) -> Option<Requests> {
    let mut connection = open(&newest_log(&super::config::database_folder(home))?)?;
    let started = Instant::now();
    connection
        .progress_handler(1000, Some(move || started.elapsed() > TIME_LIMIT))
        .ok()?;
    let mut query = connection
        .prepare(
            "SELECT level, feedback_log_body FROM logs WHERE thread_id = ?1 AND ts >= ?2 / 1000 \
             AND ts * 1000 + ts_nanos / 1000000 >= ?2 ORDER BY ts DESC, ts_nanos DESC LIMIT ?3",
        )
        .ok()?;
    let mut rows = query.query((thread, since.unix_millis(), MOST_ROWS)).ok()?;
    let mut requests = Requests::default();
    while let Some(row) = rows.next().ok()? {
        let (level, body): (String, Option<String>) = (row.get(0).ok()?, row.get(1).ok()?);
        let body = body.unwrap_or_default();
        let is_retry = ["stream disconnected - retrying", "waiting to retry"]
            .iter()
            .any(|words| body.contains(words));
        requests.retries += u64::from(level == "WARN" && is_retry);
        requests.purpose = requests.purpose.or_else(|| purpose(&body));
    }
    Some(requests)
}

/// A row begins with the spans that it was written in. 0.177 has one for a compaction; in 0.136 a
/// compaction is the request that a turn makes outside `run_sampling_request`.
fn purpose(body: &str) -> Option<Purpose> {
    let (outer_spans, _) = body.split_once("model_client.")?;
    if outer_spans.contains("run_sampling_request") {
        Some(Purpose::Reply)
    } else {
        (outer_spans.contains("_compact") || outer_spans.ends_with(":run_turn:"))
            .then_some(Purpose::Compaction)
    }
}

fn newest_log(folder: &Path) -> Option<PathBuf> {
    let numbered = fs::read_dir(folder).ok()?.flatten().filter_map(|entry| {
        let number: u32 = entry
            .file_name()
            .to_str()?
            .strip_prefix("logs_")?
            .strip_suffix(".sqlite")?
            .parse()
            .ok()?;
        Some((number, entry.path()))
    });
    numbered
        .max()
        .map(|(_, path)| path)
        .filter(|path| path.is_file())
}

/// An ordinary read-only connection still locks the database and writes to its `-shm` file. This
/// one takes no lock and keeps the write-ahead log's index in its own memory. At worst it reads a
/// page while Codex rewrites it, and fails.
fn open(path: &Path) -> Option<Connection> {
    let wal = fs::metadata(path.with_extension("sqlite-wal")).ok();
    if wal
        .as_ref()
        .is_some_and(|wal| !wal.is_file() || wal.len() > LARGEST_WAL)
    {
        return None;
    }
    let escaped = path
        .to_str()?
        .replace('%', "%25")
        .replace('?', "%3f")
        .replace('#', "%23");
    // Without `immutable`, SQLite would create the missing write-ahead log.
    let uri = format!("file:{escaped}?immutable={}", u8::from(wal.is_none()));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection =
        Connection::open_with_flags_and_vfs(uri, flags, crate::os::SQLITE_VFS_WITHOUT_LOCKS)
            .ok()?;
    connection
        .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .ok()?;
    connection
        .pragma_update(None, "locking_mode", "EXCLUSIVE")
        .ok()?;
    Some(connection)
}
