//! Choosing the session to go on with. Codex's own choice is unsafe: it starts a new session for an
//! unknown name, takes any role's with `--last`, and before 0.177 works in the wrong folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::agents::codex::Codex;
use crate::agents::codex::arguments::{APPROVAL_POLICY, Arguments};
use crate::agents::codex::rollout::sandbox_name;
use crate::contract::SessionInfo;
use crate::diagnosis::session_info;
use crate::inspect::{Catalog, Entry, Reading, load};
use crate::model::Client;
use crate::model::Role;
use crate::session::StallLimits;

pub struct Resumed {
    pub id: String,
    pub folder: PathBuf,
    /// Its rollout, and how far that was written before this run.
    pub path: PathBuf,
    pub written: u64,
}

/// `folder` is the one that the user named, if any.
pub fn choose(
    arguments: &Arguments,
    role: Role,
    home: &Path,
    folder: Option<&Path>,
) -> Result<Resumed> {
    let (catalog, reading) = (
        Catalog::of_home(&Codex, home),
        Reading::new(&Codex, StallLimits::Usual),
    );
    let describe = |entry: &Entry| {
        load(
            &entry.path,
            &catalog.earlier_files(&entry.path),
            reading,
            &mut (),
        )
        .map(|log| (session_info(&log), log.end()))
    };
    let is_in = |session: &SessionInfo, folder: &Path| {
        session
            .cwd
            .as_ref()
            .is_some_and(|cwd| same_file::is_same_file(cwd, folder).unwrap_or(false))
    };
    let (entry, (session, written)) = match &arguments.session {
        Some(name) => match catalog.matching(name)[..] {
            [entry] if !name.is_empty() => (
                entry,
                describe(entry).with_context(|| entry.path.display().to_string())?,
            ),
            [] => bail!(
                "no session under {} has the id {name}, and Codex would start a new one",
                home.display()
            ),
            _ => bail!("several sessions have {name} in their id. Give more of it"),
        },
        None => {
            let here = folder.unwrap_or(Path::new("."));
            let by_activity = catalog.by_activity(reading);
            let headless = by_activity.iter().map(|(entry, _)| *entry).filter(|entry| {
                entry.identity().is_some_and(|identity| {
                    identity.client == Client::Headless && !identity.source.is_subagent()
                })
            });
            let has_role = |session: &SessionInfo| {
                session.sandbox.as_deref() == Some(sandbox_name(role.sandbox()))
                    && session.approval_policy.as_deref() == Some(APPROVAL_POLICY)
            };
            let mut described = headless.filter_map(|entry| Some((entry, describe(entry).ok()?)));
            let last = described.find(|(_, (session, _))| {
                has_role(session) && (arguments.any_folder || is_in(session, here))
            });
            last.with_context(|| {
                format!(
                    "there is no {} session of this folder to go on with",
                    role.name()
                )
            })?
        }
    };
    let own_folder = PathBuf::from(
        session
            .cwd
            .as_ref()
            .context("the session's log does not name its folder")?,
    );
    ensure!(
        own_folder.is_dir(),
        "the session's folder, {}, is gone",
        own_folder.display()
    );
    ensure!(
        arguments.any_folder || folder.is_none_or(|folder| is_in(&session, folder)),
        "the session works in {}, and not in the folder that -C names",
        own_folder.display()
    );
    Ok(Resumed {
        id: session.id.context("the session's log has no header")?,
        folder: own_folder,
        path: entry.path.clone(),
        written,
    })
}
