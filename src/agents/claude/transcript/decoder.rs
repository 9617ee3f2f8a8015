//! Making turns of a transcript's lines. It has no header, and marks the start of no turn and the end of few.
//!
//! Lines are taken in the order of the file, and the tree is not followed: a rewind shows as a new
//! prompt, and the turn that it abandons took its time all the same.

use std::borrow::Cow;
use std::sync::Arc;

use super::line::{Event, Line, notified_id, type_of};
use super::{OPENING, call, failure_of, mode_named, output};
use crate::jsonl::{Decoded, Decoder, Sink};
use crate::model::{
    AbortReason, Body, Client, Detail, Failure, Handle, Header, Mark, Outcome, Phase, Presence,
    Record, Settings, Source, Usage, UserItem, Wording,
};
use crate::session::progress::text::{TextKind, line_digests};
use crate::util::digest;
use crate::util::json::Json;
use crate::util::sentence::WITHHELD;
use crate::util::time::{Time, between};

/// After this many refusals of a Stop hook, another answer is not taken for the last.
const MANY_REFUSALS: u32 = 4;
/// How many calls, and how many pieces of work in the background, are remembered.
const MOST_KEPT: usize = 64;
/// A context beyond the smaller window is in the larger.
const WINDOWS: [u64; 2] = [200_000, 1_000_000];

/// The decoder for one pass over one transcript.
#[derive(Debug, Default)]
pub struct TranscriptDecoder {
    stage: Stage,
    /// The client of the last header that was given, and whether that header was partial.
    header: Option<(Client, bool)>,
    is_sidechain: Option<bool>,
    settings: Settings,
    /// The time of the latest record of a turn. Lines are not in the order of their times.
    last_at: Option<Time>,
    /// Where a notice stands that a turn may follow, as a slash command's does.
    aside: Option<Mark>,
    /// The digest of the latest reply's id, and whether that reply has made a call.
    reply: Option<(u64, bool)>,
    /// Whether the model has replied in this turn, once a turn or a reply has been seen.
    has_reply: Option<bool>,
    /// When the first reply came, in a turn that has had no prompt.
    unprompted_at: Option<Time>,
    answer: Option<String>,
    refusals: u32,
    open_calls: Vec<OpenCall>,
    /// When calls were let through, by the digests of their ids.
    started: Vec<(u64, Time)>,
    running: Vec<Handle>,
    has_enqueued: bool,
    is_dequeued: bool,
    /// Whether this version gives each block of a whole reply its stop reason.
    writes_requests: bool,
}

/// Where the turn stands, as far as that decides what the next line means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    /// Nothing has been read, or the turn has ended.
    #[default]
    Between,
    /// A turn has begun whose prompt is not written yet.
    Dequeued,
    AtWork,
    /// The last thing is an answer.
    Answered,
    /// A Stop hook has sent that answer back.
    Refused,
    /// The process has said that it exits. What follows was under way then.
    Exiting,
}

#[derive(Debug)]
struct OpenCall {
    id: u64,
    polls: Option<Handle>,
    /// Whether its result is the turn's answer.
    is_the_answer: bool,
}

/// Hands on the records of one line.
struct Emitter<'a, 's> {
    sink: &'a mut Sink<'s>,
    json: &'a [u8],
    mark: Mark,
    has_emitted: bool,
}

impl Emitter<'_, '_> {
    fn emit(&mut self, body: Body<'_>) {
        self.emit_at(self.mark, body);
    }

    fn emit_at(&mut self, mark: Mark, body: Body<'_>) {
        self.has_emitted = true;
        (self.sink)(Record {
            mark,
            body,
            detail: Detail::Turns,
            ordinal: None,
            turn_id: None,
            json: self.json,
        });
    }
}

impl Decoder for TranscriptDecoder {
    fn decode_own(&mut self, line: &[u8], place: Mark, sink: &mut Sink<'_>) -> Option<Decoded> {
        if !line.starts_with(OPENING) && !line.starts_with(br#"{"type":""#) {
            return None;
        }
        // A line that was cut short lacks the id that stands near its end.
        let read = Line::read(line);
        read.is_own()
            .then(|| self.take_in(&read, line, place, sink))
    }

    fn decode(&mut self, object: &[u8], place: Mark, sink: &mut Sink<'_>) -> Decoded {
        let line = Line::read(object);
        if line.is_own() {
            self.take_in(&line, object, place, sink)
        } else if Json::new(object).has("session_id") {
            Decoded::Foreign(
                "it is the output of `claude -p --output-format stream-json`. Name its session_id instead",
            )
        } else if Json::new(object).has("display") {
            Decoded::Foreign(
                "it is Claude Code's history.jsonl, which holds only prompts. Transcripts are under its projects folder",
            )
        } else {
            Decoded::Foreign(
                "it is JSON Lines, but holds no record that Claude Code is known to write",
            )
        }
    }

    fn mangling(&self) -> Option<&'static str> {
        None
    }
}

impl TranscriptDecoder {
    fn take_in(
        &mut self,
        line: &Line<'_>,
        json: &[u8],
        place: Mark,
        sink: &mut Sink<'_>,
    ) -> Decoded {
        let mut event = line.event();
        // The oldest versions put a sub-agent's lines among its parent's.
        if line.cwd.is_string()
            && *self.is_sidechain.get_or_insert(line.is_sidechain) != line.is_sidechain
        {
            event = Event::Other;
        }
        // Bookkeeping may be written before what it follows in time, and so must not move the clock.
        let is_of_turn = !matches!(
            event,
            Event::Other
                | Event::Request
                | Event::CallStarted
                | Event::Enqueue
                | Event::Dequeue
                | Event::Notification(_)
                | Event::Title
        );
        let at = if is_of_turn {
            line.at
                .map(|at| self.last_at.map_or(at, |last| last.max(at)))
        } else {
            line.at
        };
        let out = &mut Emitter {
            sink,
            json,
            mark: Mark { at, ..place },
            has_emitted: false,
        };
        // What a person does after an answer is no part of the wait for it.
        let is_aside = matches!(event, Event::Aside | Event::LocalOutput | Event::Notice);
        self.emit_header(line, &event, out);
        self.on_event(event, line, out);
        if is_of_turn && !is_aside {
            self.last_at = at.or(self.last_at);
        }
        if !out.has_emitted {
            out.emit(Body::Other);
        }
        Decoded::Record
    }

    fn emit_header(&mut self, line: &Line<'_>, event: &Event<'_>, out: &mut Emitter<'_, '_>) {
        let is_partial = !line.cwd.is_string();
        if line.at.is_none()
            || !line.session.is_string()
            || self
                .header
                .is_some_and(|(_, was_partial)| !was_partial || is_partial)
        {
            return;
        }
        let client = match line.entrypoint.escaped() {
            Some(b"cli") => Client::Terminal,
            Some(b"sdk-cli") => Client::Headless,
            Some(_) => Client::Application,
            // The versions that name no entrypoint begin with the queue only under `-p`.
            None if matches!(event, Event::Dequeue | Event::Enqueue) => Client::Headless,
            None => self.header.map_or(Client::Terminal, |(client, _)| client),
        };
        self.header = Some((client, is_partial));
        self.settings.cwd = line.cwd.string();
        let child = line.agent.string().filter(|_| line.is_sidechain);
        out.emit(Body::Header(Box::new(Header {
            source: match &child {
                None => Source::User,
                Some(_) if line.text().escaped() == Some(b"Warmup") => Source::Internal,
                Some(_) => Source::Spawned,
            },
            parent: child.as_ref().and_then(|_| line.session.string()),
            id: child.or_else(|| line.session.string()),
            started_at: line.at,
            cwd: line.cwd.string(),
            originator: line.entrypoint.string(),
            client,
            version: line.version.string(),
            is_partial,
            is_skeleton: line.is_skeleton,
            ..Header::default()
        })));
    }

    fn on_event(&mut self, event: Event<'_>, line: &Line<'_>, out: &mut Emitter<'_, '_>) {
        match (event, self.stage) {
            (Event::Reply, _) => self.on_reply(line, out),
            (Event::Results, _) => self.on_results(line, out),
            // Some versions write a quick reply before its prompt.
            (Event::Prompt, _) if line.at.is_some() && line.at < self.unprompted_at => {
                self.unprompted_at = None
            }
            (Event::Prompt, _) => self.on_prompt(line, out),
            (Event::ApiError, Stage::Exiting) => {}
            (Event::ApiError, _) => {
                let message = line.text().text().unwrap_or_default();
                self.ensure_a_turn(out);
                self.fail(
                    failure_of(&message, line.error.string(), line.error_status.number()),
                    out,
                );
            }
            (Event::TooManyTurns, Stage::AtWork) => {
                self.fail(
                    failure_of(
                        "The limit of --max-turns was reached",
                        Some("max_turns_reached".to_owned()),
                        None,
                    ),
                    out,
                );
            }
            // The prompt was taken back, of which there is no record.
            (Event::LocalOutput, Stage::AtWork) if self.has_reply == Some(false) => {
                self.abort(AbortReason::Interrupted, out.mark, out)
            }
            (
                Event::Aside | Event::LocalOutput,
                Stage::Between | Stage::Answered | Stage::Exiting,
            ) => self.aside = Some(out.mark),
            (
                Event::Interrupt,
                Stage::AtWork | Stage::Dequeued | Stage::Refused | Stage::Exiting,
            ) => self.abort(AbortReason::Interrupted, out.mark, out),
            // Where blocks have no stop reason, a reply that is cut short reads like an answer.
            (Event::Interrupt, Stage::Answered) => {
                out.emit_at(
                    Mark {
                        at: self.last_at,
                        ..out.mark
                    },
                    Body::Thought,
                );
                self.abort(AbortReason::Interrupted, out.mark, out);
            }
            (Event::Feedback(text), Stage::Answered) => {
                self.refusals += 1;
                self.stage = Stage::Refused;
                out.emit(Body::UserItem(UserItem::Text(Wording::new(
                    text,
                    digest_of_start,
                ))));
            }
            (Event::Retry, Stage::AtWork | Stage::Answered | Stage::Refused) => {
                self.stage = Stage::AtWork;
                out.emit(Body::Retry);
            }
            (Event::Notification(id), _) => self.end_work(&id, out),
            (Event::Enqueue, _) => self.has_enqueued = true,
            (Event::Dequeue, _) => self.on_dequeue(out),
            (Event::Request, _) => self.writes_requests = true,
            (Event::CallStarted, _) => {
                self.started
                    .drain(..self.started.len().saturating_sub(MOST_KEPT));
                self.started
                    .extend(line.call_id.text().map(|id| digest::of(&*id)).zip(line.at));
            }
            (Event::StopHookStarted, Stage::Answered) => Self::say(Phase::FinalAnswer, out),
            (Event::StopHooksEnded, Stage::Answered) if !self.running.is_empty() => {
                Self::say(Phase::Closing, out)
            }
            // An empty reply is not written.
            (Event::StopHooksEnded, Stage::AtWork)
                if self.has_reply == Some(true) && self.open_calls.is_empty() =>
            {
                self.complete(out.mark, out)
            }
            (Event::StopHooksEnded, Stage::Answered)
            | (Event::Notice, Stage::Refused)
            | (Event::TurnEnded, Stage::AtWork | Stage::Answered | Stage::Refused) => {
                self.complete(out.mark, out);
            }
            (Event::Compacted, Stage::AtWork | Stage::Refused) => out.emit(Body::Compacted),
            (Event::Exit, stage) => self.on_exit(stage, out),
            (Event::Title, _) => out.emit(Body::Title(line.title.text().unwrap_or_default())),
            (Event::Status(state), _) => out.emit(line.at.map_or(Body::Other, |since| {
                Body::Presence(Presence { state, since })
            })),
            _ => {}
        }
    }

    /// The older versions write a prompt of `-p` only with its reply, and before that only this.
    fn on_dequeue(&mut self, out: &mut Emitter<'_, '_>) {
        self.is_dequeued = true;
        let is_old_print = !std::mem::take(&mut self.has_enqueued)
            && self
                .header
                .is_some_and(|(client, _)| client == Client::Headless);
        if is_old_print && !self.writes_requests && self.stage != Stage::Dequeued {
            self.begin_turn(out.mark, out);
            self.stage = Stage::Dequeued;
        }
    }

    fn on_prompt(&mut self, line: &Line<'_>, out: &mut Emitter<'_, '_>) {
        if let Some(id) = notified_id(line.text()) {
            self.end_work(&id, out);
        }
        let mode = line.mode.text().map(|name| mode_named(&name));
        self.settings.approval_policy = mode.or(self.settings.approval_policy.take());
        if self.stage == Stage::Dequeued {
            out.emit(Body::Settings(Arc::new(self.settings.clone())));
        } else {
            self.begin_turn(out.mark, out);
        }
        self.stage = Stage::AtWork;
        self.is_dequeued = false;
        out.emit(Body::Prompt);
    }

    /// Ends the turn before, unless it has died, and begins one at `mark`.
    fn begin_turn(&mut self, mark: Mark, out: &mut Emitter<'_, '_>) {
        let last = Mark {
            at: self.last_at,
            ..out.mark
        };
        let is_headless = self
            .header
            .is_some_and(|(client, _)| client == Client::Headless);
        match self.stage {
            Stage::Answered => self.complete(last, out),
            // A prompt that is taken back in a client leaves no record of the interrupt.
            Stage::AtWork | Stage::Refused
                if self.open_calls.is_empty() && !(is_headless && self.is_dequeued) =>
            {
                self.abort(AbortReason::Replaced, last, out)
            }
            _ => {}
        }
        self.stage = Stage::AtWork;
        self.aside = None;
        self.has_reply = Some(false);
        self.unprompted_at = None;
        self.answer = None;
        self.refusals = 0;
        self.open_calls.clear();
        out.emit_at(mark, Body::TurnStarted { id: None });
        out.emit_at(mark, Body::Settings(Arc::new(self.settings.clone())));
    }

    /// Begins a turn for a reply that no prompt has asked for, as after a slash command.
    fn ensure_a_turn(&mut self, out: &mut Emitter<'_, '_>) {
        let is_midway = self.last_at.is_none() && out.mark.line.is_none();
        if matches!(self.stage, Stage::Between | Stage::Answered) && !is_midway {
            let mark = self.aside.unwrap_or(out.mark);
            self.begin_turn(mark, out);
            self.unprompted_at = out.mark.at;
            out.emit_at(mark, Body::Prompt);
        }
    }

    fn on_reply(&mut self, line: &Line<'_>, out: &mut Emitter<'_, '_>) {
        let [id, model, content, stop_reason, usage] =
            line.message
                .pick(["id", "model", "content", "stop_reason", "usage"]);
        let id = digest::of(id.escaped());
        if self.reply.is_none_or(|(known, _)| known != id) {
            self.ensure_a_turn(out);
            self.reply = Some((id, false));
            self.has_reply = Some(true);
            if self.settings.model.as_deref().map(str::as_bytes) != model.escaped() {
                self.settings.model = model.string();
                out.emit(Body::Settings(Arc::new(self.settings.clone())));
            }
            out.emit(Body::Usage(usage_of(usage)));
        }
        let is_exiting = self.stage == Stage::Exiting;
        let may_be_the_end = match stop_reason.escaped() {
            Some(b"tool_use" | b"pause_turn" | b"max_tokens") => false,
            Some(_) => true,
            None => !self.writes_requests,
        };
        for block in content.items() {
            let has_called = self.reply.is_some_and(|(_, has_called)| has_called);
            match type_of(block) {
                b"tool_use" => self.on_call(block, has_called, stop_reason.is_string(), out),
                _ if has_called => {}
                b"server_tool_use" => out.emit(Body::Search),
                kind if may_be_the_end
                    && (kind == b"text" || stop_reason.is_string())
                    && !is_exiting =>
                {
                    self.answer = block.get("text").string().or(self.answer.take());
                    self.stage = Stage::Answered;
                    Self::say(
                        if self.refusals < MANY_REFUSALS {
                            Phase::Closing
                        } else {
                            Phase::FinalAnswer
                        },
                        out,
                    );
                    continue;
                }
                b"text" => out.emit(Body::Message {
                    phase: Some(Phase::Commentary),
                    is_empty: false,
                }),
                _ => out.emit(Body::Thought),
            }
            if !is_exiting && self.stage != Stage::Between {
                self.stage = Stage::AtWork;
            }
        }
        if self.stage == Stage::Between {
            self.stage = Stage::AtWork;
        }
    }

    fn say(phase: Phase, out: &mut Emitter<'_, '_>) {
        out.emit(Body::Message {
            phase: Some(phase),
            is_empty: false,
        });
        out.emit(Body::StreamEnded);
    }

    fn on_call(
        &mut self,
        block: Json<'_>,
        follows_a_call: bool,
        has_stream_ended: bool,
        out: &mut Emitter<'_, '_>,
    ) {
        let [id, name, input] = block.pick(["id", "name", "input"]);
        let (id, name) = (
            id.string().unwrap_or_default(),
            name.string().unwrap_or_default(),
        );
        if let Some(id) = call::stopped_id(&name, input) {
            self.end_work(&id, out);
        }
        if follows_a_call {
            out.emit(Body::ResponseGoesOn);
        } else {
            self.open_calls.clear();
        }
        if self.open_calls.len() < MOST_KEPT {
            self.open_calls.push(OpenCall {
                id: digest::of(id.as_str()),
                polls: call::polled_id(&name, input)
                    .map(|id| call::handle(&id))
                    .filter(|handle| self.running.contains(handle)),
                is_the_answer: name == "StructuredOutput",
            });
        }
        self.reply = self.reply.map(|(id, _)| (id, true));
        out.emit(Body::Call(Arc::new(call::decode(
            id,
            name,
            input,
            &self.running,
        ))));
        if has_stream_ended {
            out.emit(Body::StreamEnded);
        }
    }

    fn on_results(&mut self, line: &Line<'_>, out: &mut Emitter<'_, '_>) {
        for block in line
            .message
            .get("content")
            .items()
            .filter(|block| type_of(*block) == b"tool_result")
        {
            let Some(mut output) = output::decode(line, block) else {
                continue;
            };
            let id = digest::of(&*output.call_id);
            let started = self
                .started
                .iter()
                .rfind(|(own, _)| *own == id)
                .map(|(_, at)| *at);
            output.wall = between(started, line.at);
            let place = self.open_calls.iter().position(|call| call.id == id);
            let call = place.map(|place| self.open_calls.remove(place));
            let has_ended = || {
                line.result
                    .get("task")
                    .get("status")
                    .escaped()
                    .is_some_and(|status| status != b"running")
            };
            match (
                &output.outcome,
                call.as_ref().and_then(|call| call.polls.as_ref()),
            ) {
                (Outcome::Running(handle), _) => {
                    self.running
                        .drain(..self.running.len().saturating_sub(MOST_KEPT));
                    self.running.push(handle.clone());
                }
                (Outcome::Answered, Some(handle)) if has_ended() => {
                    self.running.retain(|own| own != handle);
                    output.outcome = Outcome::Exited(0);
                }
                (Outcome::Answered, Some(handle)) => {
                    output.outcome = Outcome::Running(handle.clone())
                }
                _ => {}
            }
            let is_the_answer =
                output.outcome == Outcome::Answered && call.is_some_and(|call| call.is_the_answer);
            out.emit(Body::Output(output));
            if is_the_answer {
                self.stage = Stage::Answered;
                Self::say(Phase::Closing, out);
            }
        }
    }

    fn end_work(&mut self, id: &str, out: &mut Emitter<'_, '_>) {
        let handle = call::handle(id);
        self.running.retain(|own| *own != handle);
        // The dequeue that follows is this notice's, and no prompt's.
        self.has_enqueued = true;
        out.emit(Body::WorkEnded(handle));
    }

    fn on_exit(&mut self, stage: Stage, out: &mut Emitter<'_, '_>) {
        for handle in self.running.drain(..) {
            out.emit(Body::WorkEnded(handle));
        }
        match stage {
            Stage::Answered => self.complete(
                Mark {
                    at: self.last_at,
                    ..out.mark
                },
                out,
            ),
            Stage::AtWork | Stage::Refused | Stage::Dequeued => {
                // An open call gets its result after this line, and with that the time of the interrupt.
                if self.open_calls.is_empty() {
                    self.abort(
                        AbortReason::Interrupted,
                        Mark {
                            at: None,
                            ..out.mark
                        },
                        out,
                    );
                }
                self.stage = Stage::Exiting;
            }
            Stage::Between | Stage::Exiting => {}
        }
    }

    fn complete(&mut self, mark: Mark, out: &mut Emitter<'_, '_>) {
        let answer = self.answer.take().filter(|text| !text.is_empty());
        let message = Some(answer.map_or(Cow::Borrowed(WITHHELD), Cow::Owned));
        self.stage = Stage::Between;
        out.emit_at(
            mark,
            Body::TurnCompleted {
                id: None,
                message,
                error: None,
                awake: None,
            },
        );
    }

    fn fail(&mut self, failure: Failure, out: &mut Emitter<'_, '_>) {
        self.stage = Stage::Between;
        out.emit(Body::TurnCompleted {
            id: None,
            message: None,
            error: Some(failure),
            awake: None,
        });
    }

    fn abort(&mut self, reason: AbortReason, mark: Mark, out: &mut Emitter<'_, '_>) {
        self.stage = Stage::Between;
        out.emit_at(
            mark,
            Body::TurnAborted {
                reason,
                awake: None,
            },
        );
    }
}

pub(super) fn usage_of(usage: Json<'_>) -> Usage {
    let counts = usage.pick([
        "input_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
        "output_tokens",
    ]);
    let tokens = counts
        .into_iter()
        .filter_map(Json::number)
        .reduce(u64::saturating_add);
    Usage {
        tokens,
        context_window: (tokens > Some(WINDOWS[0])).then_some(WINDOWS[1]),
        quota: None,
    }
}

pub(super) fn digest_of_start(text: Json<'_>) -> u64 {
    digest::of(line_digests(
        &text.head(1024).unwrap_or_default(),
        TextKind::Failure,
    ))
}
