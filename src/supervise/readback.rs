//! Reading back from the rollout what policy is really in force.

use crate::agents::codex::arguments::APPROVAL_POLICY;
use crate::agents::codex::rollout::sandbox_name;
use crate::diagnosis::Log;
use crate::inspect::Observer;
use crate::model::{Body, Record, Role, Settings, Source};
use crate::say;
use crate::session::Session;
use crate::util::sentence::{Private, Sentence};

pub struct Readback {
    role: Role,
    /// A resumed session's earlier turns may have had another role.
    from: u64,
    /// Whether the role's own sandbox and approval policy were both seen.
    pub confirmed: bool,
    pub mismatch: Option<Sentence>,
}

impl Readback {
    pub fn new(role: Role, from: u64) -> Self {
        Self {
            role,
            from,
            confirmed: false,
            mismatch: None,
        }
    }

    /// A review's policy is in its child.
    pub fn check_reviews(&mut self, log: &Log) {
        let began = log
            .session
            .turn
            .as_ref()
            .filter(|turn| turn.info.started.offset >= self.from)
            .and_then(|turn| turn.info.started.at);
        let is_review = |child: &&Log| {
            child
                .header()
                .is_some_and(|header| header.source == Source::Review)
                && began.is_some()
                && child.session.last_at >= began
        };
        log.children
            .iter()
            .filter(is_review)
            .filter_map(|child| child.session.settings.as_ref())
            .for_each(|context| self.check(context));
    }

    /// The banner is Codex's own word and no record, so it can refute the role and not confirm it.
    pub fn check_banner(&mut self, banner: &Settings) {
        let was_confirmed = self.confirmed;
        self.check(banner);
        self.confirmed = was_confirmed;
    }

    fn check(&mut self, context: &Settings) {
        let pins = [
            (
                "sandbox",
                context.sandbox.as_ref().map(|named| &*named.name),
                sandbox_name(self.role.sandbox()),
            ),
            (
                "approval policy",
                context.approval_policy.as_ref().map(|named| &*named.name),
                APPROVAL_POLICY,
            ),
        ];
        let differences = pins.iter().filter_map(|(name, actual, pinned)| {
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
            None => self.confirmed |= pins.iter().all(|(_, actual, _)| actual.is_some()),
        }
    }
}

impl Observer for Readback {
    fn observe(&mut self, record: &Record<'_>, session: &Session) {
        if let Body::Settings(context) = &record.body
            && record.mark.offset >= self.from
            && session
                .turn
                .as_ref()
                .is_none_or(|turn| !turn.info.is_inherited)
        {
            self.check(context);
        }
    }
}
