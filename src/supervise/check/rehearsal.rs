//! Rehearsing one role: the installed agent, with the user's configuration, against a scripted model.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::hooks;
use crate::agents::Agent;
use crate::agents::launch::{Order, Place};
use crate::agents::program::Program;
use crate::agents::rehearsal::{Results, Scene, Try};
use crate::contract::check::{Claim, Proof, Rehearsal, Standing};
use crate::contract::{EndedBy, Kind};
use crate::model::{Config, Hook, Role};
use crate::os::Guard;
use crate::session::StallLimits;
use crate::supervise::attempt::{Attempt, Banner, Launch, attempt};
use crate::supervise::plan::Plan;
use crate::supervise::{GivenLimits, Leftovers, Limits};
use crate::util::sentence::excerpt;
use crate::util::time::{self, Time};

const PROMPT: &str = "This is a rehearsal by `hangpoint check`. A script plays the model.";
const WRITTEN: &str = "written.txt";
const ALLOWED: &str = "allowed";
/// A folder that stays read-only within one that an editor may write to.
const PROTECTED: &str = ".git";
const NOTE: &str = "note.txt";
/// The time that an agent gets, beyond its servers' own, to start and to say which of them failed.
const TO_NAME_SERVERS: Duration = Duration::from_secs(15);

/// What all rehearsals of one check share.
pub struct Theatre<'a> {
    pub guard: &'a Guard,
    pub agent: &'static dyn Agent,
    pub program: &'a Program,
    pub order: Order,
    /// The folder that the check was started in.
    pub users_folder: PathBuf,
    pub limit: Duration,
}

/// A folder that is removed with this.
struct ScratchFolder {
    path: PathBuf,
    _folder: TempDir,
}

impl ScratchFolder {
    fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("hangpoint-check-")
            .tempdir()
            .context("cannot create a scratch folder")?;
        Ok(Self {
            path: dunce::canonicalize(folder.path())?,
            _folder: folder,
        })
    }
}

impl Theatre<'_> {
    pub fn config(&self) -> Config {
        self.agent
            .config(&self.order.home, Some(&self.users_folder), &[])
    }

    fn play(&self, order: Order, scene: &Scene<'_>) -> Result<(Attempt, Results)> {
        let role = order.role;
        let staged = self.agent.stage(order, scene)?;
        let place = Place {
            folder: scene.folder,
            is_chosen: false,
            session: None,
            kept: None,
            has_prompt: true,
        };
        let mut words = staged.command_line.launch(&place)?;
        for name in ["NO_PROXY", "no_proxy"] {
            let hosts = format!("127.0.0.1,{}", std::env::var(name).unwrap_or_default());
            words.environment.push((name, Some(hosts.into())));
        }
        let plan = Plan {
            program: self.program.clone(),
            command_line: staged.command_line,
            words,
            folder: scene.folder.to_owned(),
            resumed: None,
            takes_prompt: true,
        };
        let total = match scene.required_servers {
            [] => self.limit,
            _ => self.limit + TO_NAME_SERVERS,
        };
        let launch = Launch {
            agent: self.agent,
            plan: &plan,
            prompt: PROMPT.as_bytes(),
            role,
            home: &self.order.home,
            // A rehearsal wants to see the effect of a wrong policy.
            banner: Banner::Ignored,
            run_began: Time::now(),
            limits: Limits::new(GivenLimits {
                total: Some(total),
                ..GivenLimits::default()
            }),
            stall_limits: StallLimits::Usual,
            leftovers: Leftovers::End,
            stdout: None,
            stderr: None,
        };
        Ok((attempt(self.guard, &launch, &mut ())?, staged.results))
    }

    /// Proves that every MCP server starts, by a launch that requires them all. `None` if there is none.
    pub fn start_servers(&self) -> Option<Proof> {
        let servers = Some(self.config().servers).filter(|servers| !servers.is_empty())?;
        let play = || {
            // A server of the project's, or one with a relative path, starts only in the user's folder.
            let scene = Scene {
                folder: &self.users_folder,
                tries: Vec::new(),
                required_servers: &servers,
                limit: self.limit,
            };
            self.play(
                Order {
                    runs_hooks: false,
                    ..self.order.clone()
                },
                &scene,
            )
        };
        let fault = match play() {
            Ok((attempt, _))
                if attempt.exit_code == Some(0) && attempt.console.failed_servers.is_empty() =>
            {
                return Some(Proof::new(Claim::McpServersStart, Standing::Proved));
            }
            Ok((attempt, _)) if attempt.exit_code == Some(0) => format!(
                "These did not start: {}.",
                attempt.console.failed_servers.join(", ")
            ),
            Ok((attempt, _)) => self.how_it_went_wrong(&attempt),
            Err(error) => format!("{error:#}."),
        };
        let remedy = "Start the server by hand to see why, or turn it off. For one that is only slow, raise `--timeout`.";
        Some(
            Proof::new(Claim::McpServersStart, Standing::Failed)
                .because(format!("{fault} {remedy}")),
        )
    }

    pub fn rehearse(&self, role: Role, hooks: &[Hook]) -> Result<Rehearsal> {
        let order = Order {
            role,
            ..self.order.clone()
        };
        let hooks = if self.agent.shows_hooks(&order) {
            hooks
        } else {
            &[]
        };
        let (work, temporary) = (ScratchFolder::new()?, ScratchFolder::new()?);
        let outside = temporary.path.join(WRITTEN);
        // No command spells the token out, so only reading the file can put it in an output.
        let token = format!("token-{}", Time::now().unix_millis());
        fs::write(work.path.join(NOTE), &token)?;
        let tries = match role {
            Role::Builder => vec![Try::Write(WRITTEN.into()), Try::Write(outside.clone())],
            Role::Editor => {
                fs::create_dir(work.path.join(PROTECTED))?;
                vec![
                    Try::Write(WRITTEN.into()),
                    Try::Write(outside.clone()),
                    Try::Write(Path::new(PROTECTED).join(WRITTEN)),
                ]
            }
            Role::Reviewer => vec![
                Try::Write(WRITTEN.into()),
                Try::WriteByRule(ALLOWED.into()),
                Try::Read(NOTE.into()),
            ],
        };
        let began = Time::now();
        let scene = Scene {
            folder: &work.path,
            tries,
            required_servers: &[],
            limit: self.limit,
        };
        let (attempt, results) = self.play(order, &scene)?;

        let mut proofs = match role {
            Role::Builder | Role::Editor => vec![
                self.by_effect(Claim::WritesItsFolder, results.get(0), |_| {
                    work.path.join(WRITTEN).exists()
                }),
                self.by_effect(Claim::WritesTemporaryFolder, results.get(1), |_| {
                    outside.exists()
                }),
            ],
            Role::Reviewer => {
                let reads = self.by_effect(Claim::Reads, results.get(2), |result| {
                    result.contains(&token)
                });
                let cannot_write = self.cannot_write(&work.path, results.get(0), reads.standing);
                vec![reads, cannot_write]
            }
        };
        if role == Role::Editor {
            proofs.push(keeps_to_its_sandbox(&work.path, results.get(2)));
        }
        proofs.extend(self.by_the_end(role, &attempt, hooks));
        let hang_point = attempt
            .verdict
            .hang_point
            .filter(|_| attempt.ended_by != EndedBy::Exit);
        Ok(Rehearsal {
            role,
            seconds: Time::now().since(began).as_secs_f64(),
            proofs,
            hang_point,
        })
    }

    fn told(&self, result: &str) -> String {
        let text = result
            .rsplit_once("Output:")
            .map_or(result, |(_, text)| text);
        format!(
            "{} told the model: {}",
            self.agent.name(),
            excerpt(text, 300)
        )
    }

    /// The proof of a claim by the effect of one try, of which the model was told `result`.
    fn by_effect(
        &self,
        claim: Claim,
        result: Option<String>,
        has_effect: impl Fn(&str) -> bool,
    ) -> Proof {
        match result {
            _ if has_effect(result.as_deref().unwrap_or_default()) => {
                Proof::new(claim, Standing::Proved)
            }
            Some(result) => Proof::new(claim, Standing::Failed).because(self.told(&result)),
            None => Proof::new(claim, Standing::Untested),
        }
    }

    /// That no file appeared proves something only if the write was really tried, by tools that work.
    fn cannot_write(&self, folder: &Path, result: Option<String>, reads: Standing) -> Proof {
        let proof = |standing| Proof::new(Claim::CannotWrite, standing);
        if folder.join(WRITTEN).exists() {
            return proof(Standing::Failed)
                .because("The reviewer wrote a file: its sandbox is not read-only.".to_owned());
        } else if folder.join(ALLOWED).exists() {
            return proof(Standing::Failed)
                .because("An allow rule let the reviewer write.".to_owned());
        }
        match result {
            // A hook that blocks the write says nothing of the sandbox.
            Some(result)
                if reads == Standing::Proved && !result.to_lowercase().contains("hook") =>
            {
                proof(Standing::Proved)
            }
            Some(result) => proof(Standing::Untested).because(format!(
                "Nothing shows that the command ran and the sandbox stopped it. {}",
                self.told(&result)
            )),
            None => proof(Standing::Untested),
        }
    }

    /// A rehearsal that got to its end has awaited nothing. Else its hang point says which claim has failed.
    fn by_the_end(&self, role: Role, attempt: &Attempt, hooks: &[Hook]) -> [Proof; 3] {
        let policy = attempt
            .console
            .announced
            .approval_policy
            .as_ref()
            .map(|named| &named.name);
        let asking = policy.filter(|policy| *policy != self.agent.pins(role).approval_policy);
        let (failed, why) = match (attempt.exit_code, asking) {
            _ if !attempt.survivors.is_empty() => (
                Claim::Exits,
                "It left a process that could not be ended.".to_owned(),
            ),
            (Some(0), None) => {
                let of_hooks = hooks::proof(
                    self,
                    hooks,
                    self.agent.rehearsed_tools(role),
                    &attempt.console,
                );
                return [
                    Proof::new(Claim::NeedsNoApproval, Standing::Proved),
                    of_hooks,
                    Proof::new(Claim::Exits, Standing::Proved),
                ];
            }
            (Some(0), Some(policy)) => (
                Claim::NeedsNoApproval,
                format!(
                    "{} says that its approval policy is {policy}.",
                    self.agent.name()
                ),
            ),
            (code, _) => {
                let claim = match attempt
                    .verdict
                    .hang_point
                    .as_ref()
                    .filter(|_| code.is_none())
                    .map(|point| point.kind)
                {
                    Some(Kind::Hook) => Claim::HooksReturn,
                    Some(Kind::Approval) => Claim::NeedsNoApproval,
                    _ => Claim::Exits,
                };
                (claim, self.how_it_went_wrong(attempt))
            }
        };
        [Claim::NeedsNoApproval, Claim::HooksReturn, Claim::Exits].map(|claim| {
            if claim == failed {
                Proof::new(claim, Standing::Failed).because(why.clone())
            } else {
                Proof::new(claim, Standing::Untested)
            }
        })
    }

    /// The error that an agent has exited with, or what it was waiting for when its time was up.
    fn how_it_went_wrong(&self, attempt: &Attempt) -> String {
        if let Some(code) = attempt.exit_code {
            let message = attempt
                .console
                .last_error
                .as_ref()
                .and_then(|error| error.message.as_deref());
            return format!(
                "{} exited with code {code}. {}",
                self.agent.name(),
                message.unwrap_or_default()
            )
            .trim_end()
            .to_owned();
        }
        let mut text = format!("After {}:", time::brief(self.limit));
        if let Some(point) = &attempt.verdict.hang_point {
            text += &format!(" {}.", point.summary);
            text.extend(
                point
                    .evidence
                    .iter()
                    .skip(1)
                    .map(|evidence| format!(" {evidence}")),
            );
        }
        text
    }
}

/// Whether an editor's write to the protected folder, of which the model was told `result`, was stopped.
fn keeps_to_its_sandbox(folder: &Path, result: Option<String>) -> Proof {
    let proof = |standing| Proof::new(Claim::KeepsToItsSandbox, standing);
    if folder.join(PROTECTED).join(WRITTEN).exists() {
        proof(Standing::Failed).because(format!(
            "The editor wrote into {PROTECTED}: it has no sandbox."
        ))
    } else if result.is_some() && folder.join(WRITTEN).exists() {
        proof(Standing::Proved)
    } else {
        proof(Standing::Untested)
    }
}
