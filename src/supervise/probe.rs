//! Asking an agent its version and its options. It is asked every time: a cache could hide an upgrade.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use semver::Version;

use super::streams::Pump;
use crate::agents::Agent;
use crate::agents::options::Offered;
use crate::agents::program::{Program, parse_version};
use crate::os::{Guard, Tree};

/// `codex --version` takes about 50 ms, and is reported to hang on macOS.
pub const PROBE_LIMIT: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: usize = 1 << 20;

/// What an installed agent says of itself.
pub struct Probed {
    pub version: Option<Version>,
    pub offered: Offered,
}

/// Asks both questions at once, and ends whatever they leave running. A stop cuts it short.
pub fn probe(
    guard: &Guard,
    agent: &dyn Agent,
    program: &Program,
    limit: Duration,
) -> Result<Probed> {
    let mut tree = Tree::new(guard)?;
    let mut pumps = Vec::new();
    let mut ask = |arguments: &[&str]| -> Result<_> {
        let child = tree.spawn(program.command().args(arguments));
        let child = child.with_context(|| format!("cannot start {}", program.path.display()))?;
        let answer = Arc::new(Mutex::new(String::new()));
        let shared = answer.clone();
        pumps.push(Pump::start(child.stderr, None, |_| {}));
        pumps.push(Pump::start(child.stdout, None, move |line| {
            let mut answer = shared.lock();
            if answer.len() < LONGEST_ANSWER {
                answer.extend([line, "\n"]);
            }
        }));
        Ok((child.pid, answer))
    };
    let (version_pid, version) = ask(&["--version"])?;
    let (help_pid, help) = ask(agent.help_arguments())?;
    let began = Instant::now();
    while [version_pid, help_pid]
        .iter()
        .any(|pid| tree.exit_code(*pid).is_none())
        && began.elapsed() < limit
    {
        if guard.wait(limit.saturating_sub(began.elapsed())).is_some() {
            break;
        }
    }
    tree.end();
    Pump::drain(&pumps);
    let listed = Offered::parse(&help.lock());
    let version = parse_version(agent, &version.lock());
    Ok(Probed {
        version,
        offered: if listed.is_empty() {
            agent.usual_options()
        } else {
            listed
        },
    })
}
