//! Making the events of several launches of `codex exec --json` read as those of one turn.

use serde_json::{Value, json};

use crate::agents::launch::{Passage, Splicer};

/// What the caller has been told so far.
#[derive(Debug, Default)]
pub struct EventSplicer {
    thread: Option<Value>,
    /// Whether the next start of a turn only repeats one that the caller has seen.
    repeats_a_start: bool,
    has_open_turn: bool,
    /// Each launch counts its items from 0. This is added to those of the current one.
    first_item: u64,
    next_item: u64,
    open_items: Vec<Value>,
}

impl EventSplicer {
    /// Gives an item the next free number, and returns whether that changed it.
    fn renumber(&mut self, item: &mut Value) -> bool {
        let own = item["id"]
            .as_str()
            .and_then(|id| id.strip_prefix("item_")?.parse::<u32>().ok());
        let Some(own) = own else {
            return false;
        };
        let number = self.first_item + u64::from(own);
        self.next_item = self.next_item.max(number + 1);
        item["id"] = format!("item_{number}").into();
        self.first_item > 0
    }
}

impl Splicer for EventSplicer {
    fn pass(&mut self, mut line: Vec<u8>) -> Passage {
        // A crash can tear the last line.
        let Ok(mut event @ Value::Object(_)) = serde_json::from_slice(&line) else {
            return Passage::UnlessRetried(line);
        };
        let kind = event["type"].as_str().unwrap_or_default().to_owned();
        match kind.as_str() {
            "thread.started" => {
                let id = Some(event["thread_id"].clone());
                if std::mem::replace(&mut self.thread, id) == self.thread {
                    return Passage::Never;
                }
                self.repeats_a_start = false;
            }
            "turn.started" if std::mem::take(&mut self.repeats_a_start) => return Passage::Never,
            "turn.started" => self.has_open_turn = true,
            "turn.completed" => self.has_open_turn = false,
            "error" | "turn.failed" => return Passage::UnlessRetried(line),
            "item.started" | "item.updated" | "item.completed" => {
                if self.renumber(&mut event["item"]) {
                    line = format!("{event}\n").into();
                }
                let item = event["item"].take();
                self.open_items.retain(|open| open["id"] != item["id"]);
                if kind != "item.completed" {
                    self.open_items.push(item);
                }
            }
            _ => {}
        }
        Passage::Now(line)
    }

    fn seam(&mut self) -> Vec<u8> {
        self.first_item = self.next_item;
        self.repeats_a_start = self.has_open_turn;
        let mut lines = String::new();
        for mut item in self.open_items.drain(..) {
            if item["status"].is_string() {
                item["status"] = "failed".into();
            }
            lines += &format!("{}\n", json!({"type": "item.completed", "item": item}));
        }
        lines.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_launch_goes_on_with_the_first_ones_turn() {
        let line = |event: Value| format!("{event}\n").into_bytes();
        let item =
            |kind, id, status| line(json!({"type": kind, "item": {"id": id, "status": status}}));
        let start = [
            json!({"type": "thread.started", "thread_id": "a"}),
            json!({"type": "turn.started"}),
        ]
        .map(line);
        let mut splicer = EventSplicer::default();
        for event in start
            .iter()
            .chain([&item("item.started", "item_0", "in_progress")])
        {
            assert_eq!(splicer.pass(event.clone()), Passage::Now(event.clone()));
        }
        let torn = br#"{"type":"item.com"#.to_vec();
        assert_eq!(splicer.pass(torn.clone()), Passage::UnlessRetried(torn));

        assert_eq!(splicer.seam(), item("item.completed", "item_0", "failed"));
        for event in start {
            assert_eq!(splicer.pass(event), Passage::Never);
        }
        assert_eq!(
            splicer.pass(item("item.completed", "item_0", "completed")),
            Passage::Now(item("item.completed", "item_1", "completed"))
        );
    }
}
