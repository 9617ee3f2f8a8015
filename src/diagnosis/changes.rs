//! What differs from the last comparable session that completed. This is how a silent upgrade shows.

use super::{AgentKnowledge, Log, standing};
use crate::contract::{AgentId, Change, Setting, Status, Verdict};
use crate::say;

/// The settings that sessions are compared by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComparedSettings {
    pub version: Option<String>,
    pub model: Option<String>,
    pub sandbox: Option<String>,
    pub approval_policy: Option<String>,
}

impl ComparedSettings {
    pub(super) fn of(log: &Log) -> Self {
        let settings = log.settings();
        Self {
            version: log.header().and_then(|header| header.version.clone()),
            model: settings.and_then(|settings| settings.model.clone()),
            sandbox: settings.and_then(|settings| Some(settings.sandbox.as_ref()?.name.clone())),
            approval_policy: settings
                .and_then(|settings| Some(settings.approval_policy.as_ref()?.name.clone())),
        }
    }

    /// Those of a session whose last turn ended normally. No other is worth comparing with.
    pub fn if_completed(log: &Log) -> Option<Self> {
        standing::has_completed(log).then(|| Self::of(log))
    }
}

/// Notes in a verdict what differs from an earlier session.
pub fn compare(verdict: &mut Verdict, before: &ComparedSettings, agent: &dyn AgentKnowledge) {
    let now = &verdict.session;
    let (of_version, version) = (
        agent.id().version_setting(),
        now.version().map(str::to_owned),
    );
    let pairs = [
        (of_version, &before.version, &version),
        (Setting::Model, &before.model, &now.model),
        (Setting::Sandbox, &before.sandbox, &now.sandbox),
        (
            Setting::ApprovalPolicy,
            &before.approval_policy,
            &now.approval_policy,
        ),
    ];
    for (field, was, now) in pairs {
        if let (Some(was), Some(now)) = (was, now)
            && was != now
        {
            verdict.changes.push(Change {
                field,
                was: was.clone(),
                now: now.clone(),
            });
        }
    }

    let is_upgraded = verdict
        .changes
        .iter()
        .any(|change| change.field == of_version);
    if is_upgraded
        && verdict.status != Status::Running
        && let Some(point) = &mut verdict.hang_point
    {
        let option = if agent.id() == AgentId::default() {
            say!("")
        } else {
            say!(" --agent {}", agent.id().word())
        };
        let check = say!(
            "{} has changed since the last session that completed. `hangpoint check{}` tests this version without a token.",
            agent.name(),
            option
        );
        if point
            .advice
            .iter()
            .all(|known| known.as_str() != check.as_str())
        {
            point.advice.insert(0, check);
        }
    }
}
