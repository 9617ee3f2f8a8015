//! Putting a [`HangPoint`] together, in the few words that a rule needs.

use std::time::Duration;

use super::{Alternative, Cause, Clock, Confidence, HangPoint, Kind, Patience};
use crate::rollout::{Call, Invocation, Mark};
use crate::say;
use crate::util::sentence::Sentence;
use crate::util::time::{Time, between};

const MOST_ALTERNATIVES: usize = 3;

impl HangPoint {
    /// A wait of this kind that began at `mark`.
    pub(super) fn new(kind: Kind, confidence: Confidence, mark: Mark) -> Self {
        Self {
            line: mark.line,
            offset: Some(mark.offset),
            ..Self::outside_a_log(kind, confidence, mark.at)
        }
    }

    pub(super) fn outside_a_log(kind: Kind, confidence: Confidence, since: Option<Time>) -> Self {
        Self {
            kind,
            confidence,
            summary: say!(""),
            tool: None,
            command: None,
            call_id: None,
            session_id: None,
            path: None,
            line: None,
            offset: None,
            since,
            waited_seconds: None,
            stalled: false,
            cause: None,
            cell: None,
            hook: None,
            polls: None,
            last_output: None,
            processes: Vec::new(),
            ended: None,
            evidence: Vec::new(),
            alternatives: Vec::new(),
            advice: Vec::new(),
            clock: Clock {
                quiet_since: since,
                ..Clock::default()
            },
        }
    }

    /// Names the call, and within it the invocation, that the wait is for.
    pub(super) fn on(mut self, call: &Call, invocation: Option<&Invocation>) -> Self {
        self.call_id = Some(call.id.clone()).filter(|id| !id.is_empty());
        self.tool = Some(
            invocation
                .map_or(&call.name, |invocation| &invocation.tool)
                .clone(),
        );
        self.command = invocation.and_then(Invocation::command).map(str::to_owned);
        self.cell = (call.is_cell()
            && self.command.is_none()
            && invocation.is_none_or(|_| self.kind == Kind::Command))
        .then(|| call.input());
        self
    }

    pub(super) fn because(mut self, evidence: Sentence) -> Self {
        self.evidence.push(evidence);
        self
    }

    pub(super) fn because_if(self, evidence: Option<Sentence>) -> Self {
        evidence.into_iter().fold(self, Self::because)
    }

    /// Adds an alternative, which rules out being sure. The likeliest come first.
    pub(super) fn or(mut self, kind: Kind, why: Sentence) -> Self {
        self.confidence = self.confidence.min(Confidence::Medium);
        if self.alternatives.len() < MOST_ALTERNATIVES {
            self.alternatives.push(Alternative {
                kind,
                why,
                hook: None,
            });
        }
        self
    }

    pub(super) fn or_if(self, kind: Kind, why: Option<Sentence>) -> Self {
        why.into_iter().fold(self, |point, why| point.or(kind, why))
    }

    pub(super) fn at_most(mut self, confidence: Confidence) -> Self {
        self.confidence = self.confidence.min(confidence);
        self
    }

    pub(super) fn caused_by(mut self, cause: Cause) -> Self {
        self.cause = Some(cause);
        self
    }

    pub(super) fn declares(mut self, from: Option<Time>, span: Option<Duration>) -> Self {
        self.clock.declared.extend(from.zip(span));
        self
    }

    /// Evidence from outside the log decides between the kind and its alternatives.
    pub(super) fn settled_as(
        mut self,
        kind: Kind,
        confidence: Confidence,
        evidence: Sentence,
    ) -> Self {
        if kind != self.kind {
            self.clock.declared.retain(|_| kind == Kind::Command);
            self.evidence.truncate(1);
            (self.cause, self.hook) = (None, None);
        }
        (self.kind, self.confidence) = (kind, confidence);
        self.alternatives.clear();
        self.because(evidence)
    }

    /// Notes that the wait was seen to go on until then.
    pub(super) fn observe(&mut self, until: Option<Time>, patience: Patience) {
        self.waited_seconds = between(self.since, until).map(|span| span.as_secs_f64());
        self.stalled = self
            .stalls_at(patience)
            .is_some_and(|deadline| until >= Some(deadline));
    }

    /// Words the summary, once it is known whether the wait goes on.
    pub(super) fn summarise(&mut self, goes_on: bool) {
        let tense = if goes_on { "is" } else { "was" };
        let awaited = match (self.kind, self.cause, &self.hook) {
            (Kind::Loop, ..) => return self.summary = say!("Codex {} repeating itself", tense),
            (Kind::Hook, _, Some(hook)) => {
                return self.summary = say!("Codex {} waiting for {}", tense, *hook);
            }
            (_, Some(Cause::ProviderUnreachable), _) => "a provider that it cannot reach",
            (_, Some(Cause::OpenStdin), _) => "the end of its standard input",
            (_, Some(Cause::McpStartup), _) => "an MCP server to start",
            (_, Some(Cause::NoPrompt), _) => "its first prompt",
            (Kind::Command, ..) => "a command",
            (Kind::Patch, ..) => "a patch",
            (Kind::Mcp, ..) => "an MCP tool",
            (Kind::Tool, ..) if self.cell.is_some() => "a code cell",
            (Kind::Tool, ..) => "a tool",
            (Kind::Approval, ..) => "an approval or an answer",
            (Kind::Hook, ..) => "a hook",
            (Kind::Model, ..) => "the model",
            (Kind::Compaction, ..) => "a compaction",
            (Kind::Subagent, ..) => "a sub-agent",
            (Kind::Startup, ..) => "its start-up",
            (Kind::Shutdown, ..) => "its own exit",
        };
        self.summary = say!("Codex {} waiting for {}", tense, awaited);
    }
}
