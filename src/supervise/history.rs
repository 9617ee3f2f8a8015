//! Choosing the session to go on with. An agent's own choice is unsafe: Codex starts a new session
//! for an unknown name, takes any role's with `--last`, and before 0.177 works in the wrong folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Request;
use crate::agents::Agent;
use crate::agents::launch::{History, Kept};
use crate::diagnosis::Log;
use crate::inspect::{Catalog, Entry, Inspector, Reading, load};
use crate::model::{ApprovalPolicy, Client};
use crate::session::StallLimits;

/// A session that was there before a launch.
#[derive(Clone, Debug)]
pub struct EarlierSession {
    pub id: String,
    pub folder: PathBuf,
    /// Its log, and how far that was written.
    pub path: PathBuf,
    pub written: u64,
    /// Where its last turn begins.
    last_turn_at: Option<u64>,
    pub kept: Kept,
}

impl EarlierSession {
    /// The session in this file, as it is now.
    pub fn at(agent: &'static dyn Agent, path: &Path) -> Result<Self> {
        let inspector = Inspector::new(Reading::new(agent, StallLimits::Usual));
        let log = inspector.load(path, &mut ());
        Self::of(&log.with_context(|| path.display().to_string())?)
    }

    /// Whether a turn begins beyond what was written at an earlier time.
    pub fn has_turn_after(&self, written: Option<u64>) -> bool {
        written.is_some() && self.last_turn_at >= written
    }

    pub fn of(log: &Log) -> Result<Self> {
        let folder = PathBuf::from(
            log.cwd()
                .context("the session's log does not name its folder")?,
        );
        ensure!(
            folder.is_dir(),
            "the session's folder, {}, is gone",
            folder.display()
        );
        Ok(Self {
            id: log
                .session
                .id()
                .context("the session's log has no header")?
                .to_owned(),
            folder,
            path: log.path.clone().context("the session has no file")?,
            written: log.end(),
            last_turn_at: log.session.own_turn().map(|turn| turn.info.started.offset),
            kept: Kept {
                model: log.settings().and_then(|settings| settings.model.clone()),
                effort: log.settings().and_then(|settings| settings.effort.clone()),
                provider: log.header().and_then(|header| header.provider.clone()),
                bounds: log.settings().and_then(|settings| settings.bounds.clone()),
            },
        })
    }
}

/// The session that `wanted` means. `folder` is the one that the user named, if any.
pub fn choose(
    request: &Request,
    wanted: &History,
    folder: Option<&Path>,
) -> Result<EarlierSession> {
    let catalog = Catalog::of_home(request.agent, &request.home);
    let reading = Reading::new(request.agent, StallLimits::Usual);
    let log = match &wanted.name {
        Some(name) => read(
            &catalog,
            named(request.agent, &request.home, &catalog, name)?,
            reading,
        )?,
        None => {
            let has_the_role = |log: &Log| {
                log.settings().is_some_and(|settings| {
                    let is_of_the_role = match settings.sandbox() {
                        Some(sandbox) => sandbox == request.role.sandbox(),
                        None => request.agent.role_of(settings) == Some(request.role),
                    };
                    is_of_the_role && settings.approval_policy() == Some(ApprovalPolicy::Never)
                })
            };
            let here = folder.unwrap_or(Path::new("."));
            let mut logs = headless_logs(&catalog, reading);
            let last =
                logs.find(|log| has_the_role(log) && (wanted.of_any_folder || works_in(log, here)));
            last.with_context(|| {
                format!(
                    "there is no {} session of this folder to go on with",
                    request.role.name()
                )
            })?
        }
    };
    let session = EarlierSession::of(&log)?;
    ensure!(
        wanted.of_any_folder || folder.is_none_or(|folder| works_in(&log, folder)),
        "the session works in {}, and not in the folder that -C names",
        session.folder.display()
    );
    Ok(session)
}

fn read(catalog: &Catalog, entry: &Entry, reading: Reading) -> Result<Log> {
    let log = load(
        &entry.path,
        &catalog.earlier_files(&entry.path),
        reading,
        &mut (),
    );
    log.with_context(|| entry.path.display().to_string())
}

/// The logs of the headless sessions that are no sub-agents, the most recently active first.
pub fn headless_logs(catalog: &Catalog, reading: Reading) -> impl Iterator<Item = Log> {
    let is_headless = |entry: &&Entry| {
        entry
            .identity()
            .is_some_and(|own| own.client == Client::Headless && !own.source.is_subagent())
    };
    let entries = catalog
        .by_activity(reading)
        .into_iter()
        .map(|(entry, _)| entry);
    entries
        .filter(is_headless)
        .filter_map(move |entry| read(catalog, entry, reading).ok())
}

/// The session with this title, or with this in its id.
pub fn named<'a>(
    agent: &dyn Agent,
    home: &Path,
    catalog: &'a Catalog,
    name: &str,
) -> Result<&'a Entry> {
    let titles = agent.titles(home);
    let mut found: Vec<_> = titles
        .iter()
        .filter(|(_, title)| *title == name)
        .flat_map(|(id, _)| catalog.matching(id))
        .collect();
    if found.is_empty() && !name.is_empty() {
        found = catalog.matching(name);
    }
    match found[..] {
        [entry] => Ok(entry),
        [] => bail!(
            "no session under {} has the id or the name {name}, and {} would start a new one",
            home.display(),
            agent.name()
        ),
        _ => bail!("several sessions have {name} as their name or in their id. Give a whole id"),
    }
}

pub fn works_in(log: &Log, folder: &Path) -> bool {
    log.cwd()
        .is_some_and(|cwd| same_file::is_same_file(cwd, folder).unwrap_or(false))
}
