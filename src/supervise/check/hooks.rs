//! Proving that the user's hooks run, and return.

use std::io::Write;
use std::sync::mpsc;
use std::time::Instant;

use super::Theatre;
use crate::contract::check::{Claim, Proof, Standing};
use crate::model::HookEvent::{PostToolUse, PreToolUse, SessionStart, Stop, UserPromptSubmit};
use crate::model::{Console, Hook, HookEvent, Trust};
use crate::os::Tree;
use crate::supervise::probe::PROBE_LIMIT;
use crate::supervise::streams::Pump;
use crate::util::sentence::Fragment;

/// The events that every rehearsal with a command comes to.
const REHEARSED: [HookEvent; 5] = [
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    Stop,
];

/// The hooks of the user's folder, as the agent itself lists them, or else as its files say.
pub fn listed(theatre: &Theatre<'_>) -> Vec<Hook> {
    let configured = theatre.config().hooks;
    if configured.is_empty() {
        return configured;
    }
    ask(theatre).unwrap_or(configured)
}

fn ask(theatre: &Theatre<'_>) -> Option<Vec<Hook>> {
    let question = theatre.agent.hook_question(&theatre.users_folder)?;
    let mut command = theatre.program.command();
    command
        .args(question.arguments)
        .env(theatre.agent.home_variable(), &theatre.order.home);
    let mut tree = Tree::new(theatre.guard).ok()?;
    let mut child = tree.spawn(&mut command).ok()?;
    let ((sender, answers), waker) = (mpsc::channel(), theatre.guard.waker());
    Pump::start(child.stderr, None, |_| {});
    Pump::start(child.stdout, None, move |line| {
        if (question.read_answer)(line).is_some_and(|hooks| sender.send(hooks).is_ok()) {
            waker.wake();
        }
    });
    child.stdin.write_all(question.input.as_bytes()).ok()?;
    let began = Instant::now();
    while began.elapsed() < PROBE_LIMIT
        && tree.exit_code(child.pid).is_none()
        && theatre.guard.stop().is_none()
    {
        if let Ok(hooks) = answers.try_recv() {
            return Some(hooks);
        }
        theatre.guard.wait(PROBE_LIMIT / 100);
    }
    None
}

/// What a rehearsal that got to its end has shown of `hooks`. `tools` are the names of the tool
/// that it has used.
pub fn proof(theatre: &Theatre<'_>, hooks: &[Hook], tools: &[&str], console: &Console) -> Proof {
    let agent = theatre.agent;
    let mut faults = Vec::new();
    for hook in hooks.iter().filter(|hook| hook.trust == Trust::Lost) {
        faults.push(format!(
            "{} skips {}, which was edited after it was trusted. To mend that, {}.",
            agent.name(),
            hook.whole(),
            agent.how_to_trust_a_hook()
        ));
    }
    // A project's hooks do not run in a scratch folder.
    let is_due = |hook: &&Hook| {
        let fits = !matches!(hook.event, PreToolUse | PostToolUse) || hook.matches(tools);
        hook.trust == Trust::Given && !hook.is_of_project && REHEARSED.contains(&hook.event) && fits
    };
    let mut events: Vec<_> = console
        .ended_hooks
        .iter()
        .map(|ended| ended.event)
        .chain(REHEARSED)
        .collect();
    events.sort();
    events.dedup();
    for event in events {
        let due: Vec<_> = hooks
            .iter()
            .filter(is_due)
            .filter(|hook| hook.event == event)
            .collect();
        faults.extend(fault_at(event, &due, console));
    }
    if !faults.is_empty() {
        return Proof::new(Claim::HooksReturn, Standing::Failed).because(faults.join(" "));
    }

    let has_run = |hook: &&Hook| {
        is_due(hook)
            && console
                .ended_hooks
                .iter()
                .any(|ended| ended.event == hook.event)
    };
    let others: Vec<_> = hooks
        .iter()
        .filter(|hook| !has_run(hook))
        .map(Fragment::whole)
        .collect();
    let proof = Proof::new(Claim::HooksReturn, Standing::Proved);
    if others.is_empty() {
        return proof;
    }
    proof.because(format!(
        "That is, all that ran. These are not trusted, or not for this rehearsal: {}.",
        others.join(", ")
    ))
}

/// What went wrong with the hooks that were `due` at an event, if anything did.
fn fault_at(event: HookEvent, due: &[&Hook], console: &Console) -> Option<String> {
    let ended: Vec<_> = console
        .ended_hooks
        .iter()
        .filter(|ended| ended.event == event)
        .collect();
    let names = |hooks: &[&Hook]| match hooks {
        [] => Hook::unknown(event).whole(),
        _ => hooks
            .iter()
            .map(|hook| hook.whole())
            .collect::<Vec<_>>()
            .join(" or "),
    };
    // A tool that fails may get no hook after it, and a start hook may be for resumed sessions alone.
    let must_run = |hook: &&Hook| {
        hook.command.is_some()
            && event != PostToolUse
            && (event != SessionStart || hook.matches(&["startup"]))
    };
    if ended.is_empty() && due.iter().any(must_run) {
        return Some(format!(
            "Nothing shows that {} ran. Check that it is trusted, and that hooks are on.",
            names(due)
        ));
    }
    let failed = ended.iter().position(|ended| ended.has_failed)?;
    // The ends come in the order of the hooks, once for each time that the event came.
    let suspects = match failed.checked_rem(due.len()) {
        Some(index) if ended.len().is_multiple_of(due.len()) => &due[index..=index],
        _ => due,
    };
    Some(format!(
        "In the rehearsal, {} failed or ran into its timeout. Run it by hand to see why.",
        names(suspects)
    ))
}
