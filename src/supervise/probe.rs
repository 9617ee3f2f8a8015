//! Asking Codex its version and its options. It is asked every time: a cache could hide an upgrade.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use semver::Version;

use super::streams::Pump;
use crate::agents::codex::program::{Offered, Program, parse_version};
use crate::os::{Guard, Stop, Tree};

/// `codex --version` takes about 50 ms, and is reported to hang on macOS.
pub const PROBE_LIMIT: Duration = Duration::from_secs(10);

pub struct Probed {
    pub version: Option<Version>,
    pub offered: Offered,
    pub stop: Option<Stop>,
}

/// Both questions are asked at once, and whatever they leave running is ended.
pub fn probe(guard: &Guard, program: &Program, limit: Duration) -> Result<Probed> {
    let mut tree = Tree::new(guard)?;
    let mut pumps = Vec::new();
    let mut ask = |arguments: &[&str]| -> Result<_> {
        let child = tree
            .spawn(program.command().args(arguments))
            .with_context(|| format!("cannot start {}", program.path.display()))?;
        let answer = Arc::new(Mutex::new(String::new()));
        let shared = answer.clone();
        pumps.push(Pump::start(child.stderr, None, |_| {}));
        pumps.push(Pump::start(child.stdout, None, move |line| {
            let mut answer = shared.lock();
            if answer.len() < 1 << 20 {
                answer.extend([line, "\n"]);
            }
        }));
        Ok((child.pid, answer))
    };
    let ((version_pid, version), (help_pid, help)) =
        (ask(&["--version"])?, ask(&["exec", "--help"])?);
    let (started, mut stop) = (Instant::now(), None);
    while stop.is_none()
        && started.elapsed() < limit
        && [version_pid, help_pid]
            .iter()
            .any(|pid| tree.exit_code(*pid).is_none())
    {
        stop = guard.wait(limit.saturating_sub(started.elapsed()));
    }
    tree.end();
    Pump::drain(&pumps);
    let (version, offered) = (
        parse_version(&version.lock()),
        Offered::parse(&help.lock()).or_usual(),
    );
    Ok(Probed {
        version,
        offered,
        stop,
    })
}
