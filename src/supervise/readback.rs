//! Reading back from the log what policy is really in force.

use crate::agents::launch::Pins;
use crate::diagnosis::Log;
use crate::inspect::Observer;
use crate::model::{Body, Console, Record, Role, Settings, Source};
use crate::say;
use crate::session::Session;
use crate::util::sentence::{Private, Sentence};

/// What is known of whether a launch has its role.
pub struct Readback {
    role: Role,
    pins: Pins,
    /// Where this launch begins in the log. A resumed session's earlier turns may have had another role.
    from: u64,
    /// Whether the role's own sandbox and approval policy were both seen.
    pub is_confirmed: bool,
    pub mismatch: Option<Sentence>,
}

impl Readback {
    pub fn new(role: Role, pins: Pins, from: u64) -> Self {
        Self {
            role,
            pins,
            from,
            is_confirmed: false,
            mismatch: None,
        }
    }

    /// A review's policy is in its child.
    pub fn check_reviews(&mut self, log: &Log) {
        let turn = log
            .session
            .turn
            .as_ref()
            .filter(|turn| turn.info.started.offset >= self.from);
        let Some(began) = turn.and_then(|turn| turn.info.started.at) else {
            return;
        };
        for child in &log.children {
            if child
                .header()
                .is_some_and(|header| header.source == Source::Review)
                && child.session.last_at >= Some(began)
                && let Some(settings) = &child.session.settings
            {
                self.check(settings);
            }
        }
    }

    /// A banner that is only the agent's own word can refute the role, and not confirm it.
    pub fn check_console(&mut self, console: &Console) {
        let was_confirmed = self.is_confirmed;
        self.check(&console.announced);
        if !self.pins.is_announced_truly {
            self.is_confirmed = was_confirmed;
        }
        if let Some((allowed, offered)) = self.pins.tools.zip(console.tools.as_ref())
            && let Some(tool) = offered
                .iter()
                .find(|tool| !allowed.contains(&tool.as_str()))
        {
            self.mismatch = Some(say!(
                "The {} was offered the tool {}. Files may have changed",
                self.role.name(),
                Private(tool)
            ));
        }
    }

    fn check(&mut self, settings: &Settings) {
        let policies = [
            (
                "sandbox",
                settings.sandbox.as_ref().map(|named| &*named.name),
                self.pins.sandbox,
            ),
            (
                "approval policy",
                settings.approval_policy.as_ref().map(|named| &*named.name),
                Some(self.pins.approval_policy),
            ),
        ];
        let policies: Vec<_> = policies
            .into_iter()
            .filter_map(|(name, actual, pinned)| Some((name, actual, pinned?)))
            .collect();
        let differences = policies.iter().filter_map(|(name, actual, pinned)| {
            let actual = actual.filter(|actual| actual != pinned)?;
            Some(say!(
                "the {} is {} and not {}",
                *name,
                Private(actual),
                *pinned
            ))
        });
        match differences.reduce(|first, second| say!("{}, and {}", first, second)) {
            Some(what) => {
                self.mismatch = Some(say!(
                    "The policy in force is not the {}'s: {}. Files may have changed",
                    self.role.name(),
                    what
                ))
            }
            None => self.is_confirmed |= policies.iter().all(|(_, actual, _)| actual.is_some()),
        }
    }
}

impl Observer for Readback {
    fn observe(&mut self, record: &Record<'_>, session: &Session) {
        if let Body::Settings(settings) = &record.body
            && record.mark.offset >= self.from
            && session
                .turn
                .as_ref()
                .is_none_or(|turn| !turn.info.is_inherited)
        {
            self.check(settings);
        }
    }
}
