//! Choosing the session to go on with. An agent's own choice is unsafe: Codex starts a new session
//! for an unknown name, takes any role's with `--last`, and before 0.177 works in the wrong folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Request;
use crate::agents::launch::History;
use crate::diagnosis::Log;
use crate::inspect::{Catalog, Entry, Reading, load};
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
}

impl EarlierSession {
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
    let read = |entry: &Entry| {
        let log = load(
            &entry.path,
            &catalog.earlier_files(&entry.path),
            reading,
            &mut (),
        );
        log.with_context(|| entry.path.display().to_string())
    };
    let log = match &wanted.name {
        Some(name) => read(named(request, &catalog, name)?)?,
        None => {
            let is_headless = |entry: &&Entry| {
                entry
                    .identity()
                    .is_some_and(|own| own.client == Client::Headless && !own.source.is_subagent())
            };
            let has_the_role = |log: &Log| {
                log.settings().is_some_and(|settings| {
                    settings.sandbox() == Some(request.role.sandbox())
                        && settings.approval_policy() == Some(ApprovalPolicy::Never)
                })
            };
            let here = folder.unwrap_or(Path::new("."));
            let entries = catalog
                .by_activity(reading)
                .into_iter()
                .map(|(entry, _)| entry);
            let mut logs = entries
                .filter(is_headless)
                .filter_map(|entry| read(entry).ok());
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

fn named<'a>(request: &Request, catalog: &'a Catalog, name: &str) -> Result<&'a Entry> {
    match catalog.matching(name)[..] {
        [entry] if !name.is_empty() => Ok(entry),
        [] => bail!(
            "no session under {} has the id {name}, and {} would start a new one",
            request.home.display(),
            request.agent.name()
        ),
        _ => bail!("several sessions have {name} in their id. Give more of it"),
    }
}

pub fn works_in(log: &Log, folder: &Path) -> bool {
    log.cwd()
        .is_some_and(|cwd| same_file::is_same_file(cwd, folder).unwrap_or(false))
}
