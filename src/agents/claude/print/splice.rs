//! Making the output that the caller has asked for from the events of one launch or several.

use serde_json::Value;

use super::arguments::{Arguments, Format};
use crate::agents::launch::{Passage, Splicer};

/// What the caller has been told so far.
pub struct EventSplicer {
    format: Format,
    is_verbose: bool,
    wants_hook_events: bool,
    /// The session that the caller knows of, and whether the next `init` only repeats that.
    session: Value,
    follows_a_seam: bool,
    /// For `json` with `--verbose`, which is a list of all events.
    events: Vec<Value>,
}

impl EventSplicer {
    pub fn new(arguments: &Arguments) -> Self {
        Self {
            format: arguments.format,
            is_verbose: arguments.is_verbose,
            wants_hook_events: arguments.wants_hook_events,
            session: Value::Null,
            follows_a_seam: false,
            events: Vec::new(),
        }
    }

    /// Whether an event is there only because hangpoint asked for it, or launched again.
    fn is_unasked(&mut self, event: &Value) -> bool {
        match event["subtype"]
            .as_str()
            .filter(|_| event["type"] == "system")
        {
            Some("init") => {
                let known = std::mem::replace(&mut self.session, event["session_id"].clone());
                std::mem::take(&mut self.follows_a_seam) && known == self.session
            }
            Some("hook_started" | "hook_progress" | "hook_response") => {
                !self.wants_hook_events && event["hook_event"] != "SessionStart"
            }
            _ => false,
        }
    }
}

impl Splicer for EventSplicer {
    fn pass(&mut self, line: Vec<u8>) -> Passage {
        let Ok(event @ Value::Object(_)) = serde_json::from_slice(&line) else {
            return Passage::UnlessRetried(line);
        };
        if self.is_unasked(&event) {
            return Passage::Never;
        }
        let is_result = event["type"] == "result";
        match self.format {
            Format::Stream if is_result && event["is_error"] == true => {
                Passage::UnlessRetried(line)
            }
            Format::Stream => Passage::Now(line),
            Format::Json if self.is_verbose => {
                self.events.push(event);
                if is_result {
                    Passage::Outcome(format!("{}\n", Value::from(self.events.clone())).into())
                } else {
                    Passage::Never
                }
            }
            Format::Json if is_result => Passage::Outcome(line),
            Format::Text if is_result => Passage::Outcome(text_of(&event).into()),
            Format::Json | Format::Text => Passage::Never,
        }
    }

    fn seam(&mut self) -> Vec<u8> {
        self.follows_a_seam = true;
        self.events.retain(|event| event["type"] != "result");
        Vec::new()
    }
}

/// What `claude -p` prints of a result as text.
fn text_of(result: &Value) -> String {
    match (&result["structured_output"], result["result"].as_str()) {
        (Value::Null, Some(text)) if text.ends_with('\n') => text.to_owned(),
        (Value::Null, Some(text)) => format!("{text}\n"),
        (Value::Null, None) => String::new(),
        (structured, _) => format!("{structured}\n"),
    }
}
