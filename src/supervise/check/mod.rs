//! `hangpoint check`: proving that the installed Codex still behaves as the roles assume.

pub mod model;
mod rehearsal;

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::probe::{PROBE_LIMIT, probe};
use crate::agents::codex::config::{self, DEFAULT_HOOK_TIMEOUT};
use crate::agents::codex::program::{Offered, Program};
use crate::agents::codex::rules;
use crate::contract::SCHEMA;
use crate::contract::check::{Check, Rehearsal, Risk, RiskKind, Standing};
use crate::model::Role;
use crate::os::{Guard, Stop};
use crate::say;
use crate::state::State;
use crate::util::sentence::{Count, Private};

/// A hook that may take longer than this holds up every run that it fails in.
const LONG_TIMEOUT: Duration = Duration::from_secs(60);

/// What both rehearsals share.
struct Stage<'a> {
    guard: &'a Guard,
    program: &'a Program,
    offered: &'a Offered,
    home: &'a Path,
    limit: Duration,
}

pub enum Checked {
    Done(Check),
    Interrupted(Stop),
}

/// With no `limit` for a rehearsal, it accepts without any. `announce` is called before the first.
pub fn check(
    guard: &Guard,
    codex: &OsStr,
    home: &Path,
    limit: Option<Duration>,
    announce: impl FnOnce(),
) -> Result<Checked> {
    let program = Program::find(codex).map_err(anyhow::Error::msg)?;
    let (probed, state) = (probe(guard, &program, PROBE_LIMIT)?, State::of_user());
    if let Some(stop) = probed.stop {
        return Ok(Checked::Interrupted(stop));
    }
    let mut check = Check {
        schema: SCHEMA,
        passed: None,
        accepted: false,
        codex_path: program.path.display().to_string(),
        codex_version: probed.version.as_ref().map(ToString::to_string),
        accepted_version: state
            .accepted(&program.name)
            .map(|version| version.to_string()),
        risks: risks(
            home,
            &std::env::current_dir().unwrap_or_default(),
            &probed.offered,
        ),
        rehearsals: Vec::new(),
        problems: probed
            .version
            .is_none()
            .then(|| say!("Codex did not tell its version."))
            .into_iter()
            .collect(),
    };
    if let Some(limit) = limit {
        announce();
        let stage = Stage {
            guard,
            program: &program,
            offered: &probed.offered,
            home,
            limit,
        };
        if let Some(stop) = rehearse_roles(&stage, &mut check) {
            return Ok(Checked::Interrupted(stop));
        }
    }
    if let Some(version) = probed.version.filter(|_| check.passed != Some(false)) {
        state.accept(&program.name, &version)?;
        check.accepted = true;
    }
    Ok(Checked::Done(check))
}

/// Returns the signal that cut the rehearsals short, if one did.
fn rehearse_roles(stage: &Stage<'_>, check: &mut Check) -> Option<Stop> {
    let read_config = || std::fs::read(stage.home.join("config.toml")).ok();
    let before = read_config();
    for role in [Role::Builder, Role::Reviewer] {
        match rehearsal::rehearse(stage, role) {
            Ok((_, Some(stop))) => return Some(stop),
            Ok((rehearsal, None)) => check.rehearsals.push(rehearsal),
            Err(error) => check.problems.push(say!(
                "The {} cannot be rehearsed: {}.",
                role.name(),
                Private(format!("{error:#}"))
            )),
        }
        // What hung one role would hang the other, for as long again.
        if check
            .rehearsals
            .last()
            .is_none_or(|last| last.hang_point.is_some())
        {
            break;
        }
    }
    check.problems.extend(
        (read_config() != before).then(|| say!("Codex changed config.toml during the rehearsal.")),
    );
    let is_proved = |rehearsal: &Rehearsal| {
        rehearsal
            .proofs
            .iter()
            .all(|proof| proof.standing == Standing::Proved)
    };
    check.passed = Some(check.problems.is_empty() && check.rehearsals.iter().all(is_proved));
    None
}

fn risks(home: &Path, cwd: &Path, offered: &Offered) -> Vec<Risk> {
    let config = config::load(home, Some(cwd));
    let hooks = config.hooks.iter().filter_map(|hook| {
        let what = match hook.timeout() {
            _ if hook.command.is_none() => {
                say!("A plugin has {}, whose timeout is unknown.", *hook)
            }
            None => say!(
                "Codex waits up to {} for {}, which sets no timeout.",
                DEFAULT_HOOK_TIMEOUT,
                *hook
            ),
            Some(timeout) => (timeout > LONG_TIMEOUT)
                .then(|| say!("Codex waits up to {} for {}.", timeout, *hook))?,
        };
        Some((
            RiskKind::Hook,
            if hook.is_trusted {
                what
            } else {
                say!("{} It will run once it is trusted.", what)
            },
        ))
    });
    let servers = config.servers.iter().filter(|server| server.is_required);
    let servers = servers.map(|server| {
        (
            RiskKind::RequiredMcpServer,
            say!(
                "The MCP server {} is required: no run begins until it has started.",
                Private(&server.name)
            ),
        )
    });
    let remedy = if offered.has("--ignore-rules") {
        "The reviewer ignores them."
    } else {
        "This Codex cannot be told to ignore them, so a reviewer can write."
    };
    let allowing = rules::allowing(home, cwd).into_iter().map(|(file, count)| {
        (
            RiskKind::AllowRules,
            say!(
                "{} has {}, whose commands leave the sandbox. {}",
                Private(file.display()),
                Count(count, "allow rule"),
                remedy
            ),
        )
    });
    let unreadable = config
        .problems
        .iter()
        .map(|problem| (RiskKind::UnreadableFile, problem.clone()));
    hooks
        .chain(servers)
        .chain(allowing)
        .chain(unreadable)
        .map(|(kind, what)| Risk { kind, what })
        .collect()
}
