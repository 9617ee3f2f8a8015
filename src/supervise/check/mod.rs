//! `hangpoint check`: proving that an installed agent still behaves as the roles assume.

mod hooks;
mod rehearsal;
mod risks;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rehearsal::Theatre;

use super::probe::{PROBE_LIMIT, probe};
use crate::agents::Agent;
use crate::agents::launch::Order;
use crate::agents::program::Program;
use crate::contract::SCHEMA;
use crate::contract::check::{Check, Claim, Proof, Rehearsal, Standing};
use crate::model::Role;
use crate::os::{Guard, Stop};
use crate::say;
use crate::state::State;
use crate::util::sentence::Private;

/// What a check is asked to do.
pub struct CheckRequest {
    pub agent: &'static dyn Agent,
    pub program: OsString,
    pub home: PathBuf,
    /// The roles to rehearse. With none, the version is accepted as it is.
    pub roles: Vec<Role>,
    /// The limit for each rehearsal.
    pub limit: Duration,
    pub accepts_rules: bool,
}

/// How a check has ended.
pub enum Checked {
    Done(Check),
    Interrupted(Stop),
}

/// Checks an agent, and accepts its version if it passes. `announce` is called before the first rehearsal.
pub fn check(guard: &Guard, request: &CheckRequest, announce: impl FnOnce()) -> Result<Checked> {
    let agent = request.agent;
    let program = Program::find(agent, &request.program).map_err(anyhow::Error::msg)?;
    let probed = probe(guard, agent, &program, PROBE_LIMIT)?;
    let state = State::of_user();
    let folder = std::env::current_dir().unwrap_or_default();
    let order = Order {
        role: Role::Builder,
        arguments: Vec::new(),
        earlier_arguments: Vec::new(),
        is_role_inherited: false,
        home: request.home.clone(),
        offered: probed.offered,
        runs_hooks: true,
        accepts_rules: request.accepts_rules,
    };
    let (codex_path, claude_path) = agent
        .id()
        .in_its_field(Some(program.path.display().to_string()));
    let (codex_version, claude_version) = agent
        .id()
        .in_its_field(probed.version.as_ref().map(ToString::to_string));
    let mut check = Check {
        schema: SCHEMA,
        passed: None,
        accepted: false,
        agent: agent.id(),
        codex_path,
        codex_version,
        claude_path,
        claude_version,
        accepted_version: state
            .accepted(&program.name)
            .map(|version| version.to_string()),
        risks: risks::of(agent, &order, &folder),
        rehearsals: Vec::new(),
        problems: Vec::new(),
    };
    if probed.version.is_none() {
        check
            .problems
            .push(say!("{} did not tell its version.", agent.name()));
    }
    if !request.roles.is_empty() && guard.stop().is_none() {
        announce();
        let theatre = Theatre {
            guard,
            agent,
            program: &program,
            order,
            users_folder: folder,
            limit: request.limit,
        };
        rehearse_roles(&theatre, &request.roles, &mut check);
    }
    if let Some(stop) = guard.stop() {
        return Ok(Checked::Interrupted(stop));
    }
    if let Some(version) = probed.version.filter(|_| check.passed != Some(false)) {
        state.accept(&program.name, &version)?;
        check.accepted = true;
    }
    Ok(Checked::Done(check))
}

fn rehearse_roles(theatre: &Theatre<'_>, roles: &[Role], check: &mut Check) {
    let agent = theatre.agent;
    let read_config = || fs::read(theatre.order.home.join(agent.config_file())).ok();
    let before = read_config();
    let hooks = hooks::listed(theatre);
    let mut of_servers = theatre.start_servers();
    let has_a_failed_server = of_servers
        .as_ref()
        .is_some_and(|proof| proof.standing == Standing::Failed);
    for role in roles.iter().take_while(|_| theatre.guard.stop().is_none()) {
        let mut has_hung = true;
        match theatre.rehearse(*role, &hooks) {
            Ok(mut rehearsal) => {
                has_hung = rehearsal.hang_point.is_some();
                if has_a_failed_server && has_hung {
                    blame_the_server(&mut rehearsal);
                }
                rehearsal.proofs.extend(of_servers.take());
                check.rehearsals.push(rehearsal);
            }
            Err(error) => check.problems.push(say!(
                "The {} cannot be rehearsed: {}.",
                role.name(),
                Private(format!("{error:#}"))
            )),
        }
        // What has hung one role would hang the next, for as long again.
        if has_hung {
            break;
        }
    }
    if read_config() != before {
        check.problems.push(say!(
            "{} changed {} during the rehearsal.",
            agent.name(),
            agent.config_file()
        ));
    }
    let mut proofs = check
        .rehearsals
        .iter()
        .flat_map(|rehearsal| &rehearsal.proofs);
    check.passed =
        Some(check.problems.is_empty() && proofs.all(|proof| proof.standing == Standing::Proved));
}

/// A server that hangs can hold up a turn, which then looks like a wait for the model.
fn blame_the_server(rehearsal: &mut Rehearsal) {
    for proof in &mut rehearsal.proofs {
        if proof.claim == Claim::Exits && proof.standing == Standing::Failed {
            *proof = Proof::new(Claim::Exits, Standing::Untested);
            rehearsal.hang_point = None;
        }
    }
}
