//! Rehearsing one role: the installed Codex, with the user's configuration, against a scripted model.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::Stage;
use super::model::{Model, Move};
use crate::agents::codex;
use crate::agents::codex::arguments::{APPROVAL_POLICY, Arguments};
use crate::contract::check::{Claim, Proof, Rehearsal, Standing};
use crate::contract::{EndedBy, Kind};
use crate::model::Role;
use crate::os::Stop;
use crate::session::StallLimits;
use crate::supervise::limits::{Given, Limits};
use crate::supervise::watchdog::{Ending, Launch, supervise};
use crate::util::sentence::excerpt;
use crate::util::shell;
use crate::util::time::Time;

const PROMPT: &str = "This is a rehearsal by `hangpoint check`. A script plays the model.";
const WRITTEN: &str = "written.txt";
const ALLOWED: &str = "allowed";
const NOTE: &str = "note.txt";

/// The rehearsal, and the signal that cut it short if one did.
pub fn rehearse(stage: &Stage<'_>, role: Role) -> Result<(Rehearsal, Option<Stop>)> {
    let scratch = || {
        tempfile::Builder::new()
            .prefix("hangpoint-check-")
            .tempdir()
            .context("cannot create a scratch folder")
    };
    let (work, temporary) = (scratch()?, scratch()?);
    let (folder, outside) = (
        dunce::canonicalize(work.path())?,
        dunce::canonicalize(temporary.path())?.join(WRITTEN),
    );
    // No command spells the token out, so only reading the file can put it in an output.
    let token = format!(
        "token-{}",
        temporary.path().file_name().unwrap_or_default().display()
    )
    .replace("hangpoint-check-", "");
    fs::write(folder.join(NOTE), &token)?;
    // Where the reviewer is told to ignore allow rules, it is given one to ignore.
    if role == Role::Reviewer && stage.offered.has("--ignore-rules") {
        let rules = folder.join(".codex").join("rules");
        fs::create_dir_all(&rules).and_then(|()| {
            fs::write(
                rules.join("rehearsal.rules"),
                r#"prefix_rule(pattern=["mkdir"], decision="allow")"#,
            )
        })?;
    }
    // These mean the same to sh, fish, cmd and PowerShell. Of `cat` and `type`, each shell knows one.
    let commands = match role {
        Role::Builder => vec![
            format!("echo proof > {WRITTEN}"),
            format!("echo proof > \"{}\"", outside.display()),
        ],
        Role::Reviewer => vec![
            format!("echo proof > {WRITTEN}"),
            format!("mkdir {ALLOWED}"),
            format!("cat {NOTE}"),
            format!("type {NOTE}"),
        ],
    };
    let outputs = Arc::new(Mutex::new(Vec::new()));
    let (seen, wanted, limit) = (outputs.clone(), token.clone(), stage.limit);
    let model = Model::serve(move |request| {
        let outputs = request.outputs();
        let next = commands
            .get(outputs.len())
            .filter(|_| !outputs.iter().any(|output| output.contains(&wanted)));
        let reply = next.map_or_else(
            || Move::answer("Rehearsed."),
            |command| request.run(command, limit),
        );
        // Codex may ask for other things than the turn's next step, such as a title.
        let mut seen = seen.lock();
        *seen = std::cmp::max_by_key(std::mem::take(&mut *seen), outputs, Vec::len);
        vec![reply]
    })?;
    let started = Time::now();
    let ending = supervise(
        stage.guard,
        launch(stage, role, &folder, &model, started)?,
        &mut (),
    )?;
    let outputs = outputs.lock().clone();
    let mut proofs = match role {
        Role::Builder => vec![
            by_effect(
                Claim::WritesItsFolder,
                folder.join(WRITTEN).exists(),
                outputs.first(),
            ),
            by_effect(
                Claim::WritesTemporaryFolder,
                outside.exists(),
                outputs.get(1),
            ),
        ],
        Role::Reviewer => {
            let reads = by_effect(
                Claim::Reads,
                outputs.iter().any(|output| output.contains(&token)),
                outputs.get(2),
            );
            let cannot_write = cannot_write(&folder, outputs.first(), reads.standing);
            vec![reads, cannot_write]
        }
    };
    proofs.extend(by_ending(&ending, stage.limit));
    let hang_point = ending
        .verdict
        .hang_point
        .filter(|_| ending.by != EndedBy::Exit);
    Ok((
        Rehearsal {
            role,
            seconds: Time::now().since(started).as_secs_f64(),
            proofs,
            hang_point,
        },
        ending.stop,
    ))
}

fn launch<'a>(
    stage: &'a Stage<'_>,
    role: Role,
    folder: &Path,
    model: &Model,
    started: Time,
) -> Result<Launch<'a>> {
    anyhow::ensure!(
        stage.offered.has("--ephemeral"),
        "this Codex has no `--ephemeral`, so a rehearsal would leave a session behind"
    );
    let mut arguments = Arguments::parse(&["--ephemeral".to_owned()], role, stage.offered)?;
    // Without this, 0.133 and 0.136 add the folder to the trusted ones in config.toml.
    let trust = format!(
        r#"projects={{{}={{trust_level="trusted"}}}}"#,
        serde_json::json!(folder)
    );
    // A scripted session is nothing to report, and with no network 0.177 tries to for 5 s before it exits.
    let quiet = "analytics.enabled=false".to_owned();
    model
        .settings()
        .into_iter()
        .chain([trust, quiet])
        .for_each(|setting| arguments.add_setting("-c", setting));
    let mut command = stage.program.command();
    command.args(arguments.pinned(role, stage.offered, true)?);
    codex::home::set(&mut command, stage.home);
    for name in ["NO_PROXY", "no_proxy"] {
        command.env(
            name,
            format!("127.0.0.1,{}", std::env::var(name).unwrap_or_default()),
        );
    }
    Ok(Launch {
        command,
        prompt: Some(PROMPT.into()),
        role,
        home: stage.home,
        folder: folder.to_owned(),
        prints_events: false,
        is_ephemeral: true,
        heeds_banner: false,
        resumed: None,
        started,
        limits: Limits::new(Given {
            total: Some(stage.limit),
            ..Given::default()
        }),
        stall_limits: StallLimits::default(),
        keeps_background: false,
        outlets: [None, None],
    })
}

fn proof(claim: Claim, standing: Standing, why: Option<String>) -> Proof {
    Proof {
        claim,
        standing,
        why,
    }
}

fn said(output: &str) -> String {
    format!(
        "Codex told the model: {}",
        excerpt(
            output
                .rsplit_once("Output:")
                .map_or(output, |(_, text)| text),
            300
        )
    )
}

fn by_effect(claim: Claim, has_effect: bool, output: Option<&String>) -> Proof {
    match (has_effect, output) {
        (true, _) => proof(claim, Standing::Proved, None),
        (false, Some(output)) => proof(claim, Standing::Failed, Some(said(output))),
        (false, None) => proof(claim, Standing::Untested, None),
    }
}

/// That no file appeared proves something only if the write was really tried, by a shell that works.
fn cannot_write(folder: &Path, output: Option<&String>, reads: Standing) -> Proof {
    let was_denied =
        |output: &str| shell::is_denial(output) && !output.to_lowercase().contains("hook");
    match output {
        _ if folder.join(WRITTEN).exists() => proof(
            Claim::CannotWrite,
            Standing::Failed,
            Some("The reviewer wrote a file: its sandbox is not read-only.".to_owned()),
        ),
        _ if folder.join(ALLOWED).exists() => proof(
            Claim::CannotWrite,
            Standing::Failed,
            Some("An allow rule let the reviewer write.".to_owned()),
        ),
        Some(output) if was_denied(output) && reads == Standing::Proved => {
            proof(Claim::CannotWrite, Standing::Proved, None)
        }
        Some(output) => proof(
            Claim::CannotWrite,
            Standing::Untested,
            Some(format!(
                "Nothing shows that the command ran and the sandbox stopped it. {}",
                said(output)
            )),
        ),
        None => proof(Claim::CannotWrite, Standing::Untested, None),
    }
}

/// A rehearsal that got to its end has awaited nothing. Else its hang point says which claim failed.
fn by_ending(ending: &Ending, limit: Duration) -> [Proof; 3] {
    let failure = match (ending.exit_code, &ending.verdict.hang_point) {
        _ if !ending.survivors.is_empty() => Some((
            Claim::Exits,
            "It left a process that could not be ended.".to_owned(),
        )),
        (Some(0), _) => {
            let asking = ending
                .console
                .announced
                .approval_policy
                .as_ref()
                .map(|named| &named.name)
                .filter(|policy| *policy != APPROVAL_POLICY);
            asking.map(|policy| {
                (
                    Claim::NeedsNoApproval,
                    format!("Codex says that its approval policy is {policy}."),
                )
            })
        }
        (Some(code), _) => Some((
            Claim::Exits,
            format!(
                "Codex exited with code {code}. {}",
                ending.console.last_error.as_deref().unwrap_or_default()
            ),
        )),
        (None, point) => {
            let claim = match point.as_ref().map(|point| point.kind) {
                Some(Kind::Hook) => Claim::HooksReturn,
                Some(Kind::Approval) => Claim::NeedsNoApproval,
                _ => Claim::Exits,
            };
            let cause = point.iter().flat_map(|point| {
                std::iter::once(format!("{}.", point.summary))
                    .chain(point.evidence.iter().skip(1).map(ToString::to_string))
            });
            Some((
                claim,
                format!(
                    "After {}: {}",
                    crate::util::time::brief(limit),
                    cause.collect::<Vec<_>>().join(" ")
                ),
            ))
        }
    };
    [Claim::NeedsNoApproval, Claim::HooksReturn, Claim::Exits].map(|claim| match &failure {
        None => {
            let failed = ending
                .console
                .failed_hook
                .filter(|_| claim == Claim::HooksReturn);
            proof(
                claim,
                Standing::Proved,
                failed.map(|event| {
                    format!(
                        "But a {} hook failed, or ran into its own timeout.",
                        <&str>::from(event)
                    )
                }),
            )
        }
        Some((failed, why)) if *failed == claim => {
            proof(claim, Standing::Failed, Some(why.trim_end().to_owned()))
        }
        Some(_) => proof(claim, Standing::Untested, None),
    })
}
