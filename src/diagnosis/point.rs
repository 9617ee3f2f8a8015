//! Putting a [`HangPoint`] together, in the few words that a rule needs.

use std::time::Duration;

use super::{AgentKnowledge, Evidence, stalls_at};
use crate::contract::{Alternative, Cause, Clock, Confidence, HangPoint, Kind};
use crate::model::{Call, Invocation};
use crate::say;
use crate::session::{Span, StallLimits};
use crate::util::sentence::Sentence;
use crate::util::time::{Time, between};

const MOST_ALTERNATIVES: usize = 3;

/// Whether a wait still goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tense {
    Present,
    Past,
}

impl HangPoint {
    /// The wait of a span, as sure as can be until a rule says otherwise.
    pub(super) fn of_span(span: &Span) -> Self {
        let mut point = Self::outside_a_log(span.kind(), Confidence::High, span.began.at);
        point.line = span.began.line;
        point.offset = Some(span.began.offset);
        point.clock.quiet_since = span.quiet_since;
        point
    }

    /// A wait that no record names.
    pub(crate) fn outside_a_log(kind: Kind, confidence: Confidence, since: Option<Time>) -> Self {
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
            culprits: Vec::new(),
            rule: "",
        }
    }

    /// Names the call, and within it the invocation, that the wait is for.
    pub(super) fn on(mut self, call: &Call, invocation: Option<&Invocation>) -> Self {
        self.call_id = (!call.id.is_empty()).then(|| call.id.clone());
        self.tool = Some(
            invocation
                .map_or(&call.name, |invocation| &invocation.tool)
                .clone(),
        );
        self.command = invocation.and_then(Invocation::command).map(str::to_owned);
        // The source is all there is to show where the invocation, or its command, is unknown.
        if self.command.is_none() && invocation.is_none_or(Invocation::is_command) {
            self.cell = call.cell.as_ref().map(|cell| cell.source.clone());
        }
        self
    }

    /// Adds a piece of evidence.
    pub(super) fn because(mut self, evidence: Sentence) -> Self {
        self.evidence.push(evidence);
        self
    }

    /// Adds an alternative, which rules out being sure. The likeliest come first.
    pub(super) fn or(mut self, kind: Kind, why: Sentence) -> Self {
        if self.alternatives.len() < MOST_ALTERNATIVES {
            self.alternatives.push(Alternative {
                kind,
                why,
                hook: None,
            });
        }
        self.at_most(Confidence::Medium)
    }

    pub(super) fn at_most(mut self, confidence: Confidence) -> Self {
        self.confidence = self.confidence.min(confidence);
        self
    }

    pub(super) fn caused_by(mut self, cause: Cause) -> Self {
        self.cause = Some(cause);
        self
    }

    /// Notes that from this time on, a wait of this length was announced.
    pub(super) fn declares(mut self, from: Option<Time>, length: Option<Duration>) -> Self {
        self.clock.declared.extend(from.zip(length));
        self
    }

    /// Lets evidence from outside the log decide between the kind and its alternatives.
    pub(super) fn settled_as(
        mut self,
        kind: Kind,
        confidence: Confidence,
        evidence: Sentence,
    ) -> Self {
        if kind != self.kind {
            if kind != Kind::Command {
                self.clock.declared.clear();
            }
            self.evidence.truncate(1);
            self.cause = None;
            self.hook = None;
        }
        self.kind = kind;
        self.confidence = confidence;
        self.alternatives.clear();
        self.because(evidence)
    }

    /// Notes that the wait was seen to go on until then, and judges whether it has stalled.
    pub(super) fn observe(&mut self, until: Option<Time>, limits: StallLimits) {
        self.clock.seen_until = until;
        self.waited_seconds = between(self.since, until).map(|waited| waited.as_secs_f64());
        self.stalled = stalls_at(self, limits).is_some_and(|deadline| until >= Some(deadline));
    }

    /// [`Self::observe`] for a wait that goes on now.
    pub(super) fn observe_live(&mut self, evidence: &Evidence, limits: StallLimits) {
        self.clock.pauses.clone_from(&evidence.pauses);
        self.observe(Some(evidence.now), limits);
    }

    /// Says what doubt there is that a wait which is called a hang is one.
    pub(super) fn admit_doubt(&mut self) {
        if let Some(doubt) = self.clock.doubt.take() {
            self.confidence = self.confidence.min(Confidence::Medium);
            self.evidence.push(doubt);
        }
    }

    /// Words the summary.
    pub(super) fn summarise(&mut self, agent: &dyn AgentKnowledge, tense: Tense) {
        let name = agent.name();
        let verb = if tense == Tense::Present { "is" } else { "was" };
        self.summary = match (self.kind, self.cause, &self.hook) {
            (_, Some(Cause::UsageLimit), _) => say!("A usage limit was reached"),
            (_, Some(Cause::ProviderError), _) => say!("A turn ended with an error"),
            (Kind::Loop, ..) => say!("{} {} repeating itself", name, verb),
            (_, Some(Cause::StoodStill), _) => say!("{} {} standing still", name, verb),
            (Kind::Hook, _, Some(hook)) => say!("{} {} waiting for {}", name, verb, *hook),
            _ => say!("{} {} waiting for {}", name, verb, self.awaited()),
        };
    }

    fn awaited(&self) -> &'static str {
        match (self.kind, self.cause) {
            (_, Some(Cause::ProviderUnreachable)) => "a provider that it cannot reach",
            (_, Some(Cause::OpenStdin)) => "the end of its standard input",
            (_, Some(Cause::McpStartup)) => "an MCP server to start",
            (_, Some(Cause::NoPrompt)) => "its first prompt",
            (_, Some(Cause::ApprovalReview)) => "the model that reviews an approval",
            (_, Some(Cause::RepeatedCall | Cause::RepeatedTurn)) => "a result that does not change",
            (Kind::Command, _) => "a command",
            (Kind::Patch, _) => "a patch",
            (Kind::Mcp, _) => "an MCP tool",
            (Kind::Tool, _) if self.cell.is_some() => "a code cell",
            (Kind::Tool | Kind::Loop, _) => "a tool",
            (Kind::Approval, _) => "an approval or an answer",
            (Kind::Hook, _) => "a hook",
            (Kind::Model, _) => "the model",
            (Kind::Compaction, _) => "a compaction",
            (Kind::Subagent, _) => "a sub-agent",
            (Kind::Startup, _) => "its start-up",
            (Kind::Shutdown, _) => "its own exit",
        }
    }
}
