//! Writing transcripts in the form of Claude Code 2.1, with the sizes of the real mix.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::dice::{Dice, Spread};
use crate::rollout::LINES;
use crate::text::Text;

const OUTPUT: Spread = Spread([0, 128, 640, 3000, 7400, 15_800, 38_000, 40_000]);
const CALLS: Spread = Spread([0, 0, 1, 3, 8, 16, 30, 60]);

struct Transcript {
    id: String,
    lines: Vec<String>,
    dice: Dice,
}

/// Writes the session with this number into a home. If it `has_hung`, its last call has no result.
pub fn write(home: &Path, number: u64, has_hung: bool) {
    let mut log = Transcript {
        id: format!("00000000-0000-4000-8000-{number:012}"),
        lines: Vec::new(),
        dice: Dice::new(number),
    };
    let length = log.dice.draw(LINES);
    while log.lines.len() <= length {
        log.prompt();
        for _ in 0..log.dice.draw(CALLS) {
            let call = log.call();
            log.result(&call);
        }
        let text = Text::Prose.take(900, &mut log.dice);
        log.reply(json!({"type": "text", "text": text}), "end_turn");
    }
    if has_hung {
        log.prompt();
        log.call();
    }
    let folder = home.join(format!("projects/-home-dev-app{}", number % 20));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(format!("{}.jsonl", log.id)), log.lines.concat()).unwrap();
}

impl Transcript {
    fn push(&mut self, kind: &str, message: Value, result: Option<Value>) {
        let (id, count) = (&self.id, self.lines.len());
        let (hours, minutes, seconds) = (count / 3600, count / 60 % 60, count % 60);
        let result = result.map_or(String::new(), |result| {
            format!(r#""toolUseResult":{result},"#)
        });
        self.lines.push(format!(
            "{{\"parentUuid\":\"{id}\",\"isSidechain\":false,\"type\":\"{kind}\",\"message\":{message},{result}\
             \"uuid\":\"{id}\",\"requestId\":\"req_{count}\",\"timestamp\":\"2026-05-01T{hours:02}:{minutes:02}:{seconds:02}.000Z\",\
             \"userType\":\"external\",\"entrypoint\":\"cli\",\"cwd\":\"/home/dev/app\",\"sessionId\":\"{id}\",\
             \"version\":\"2.1.140\",\"gitBranch\":\"main\"}}\n"
        ));
    }

    fn prompt(&mut self) {
        let text = Text::Prose.take(130, &mut self.dice);
        self.push("user", json!({"role": "user", "content": text}), None);
    }

    fn reply(&mut self, block: Value, stop_reason: &str) {
        let message = json!({
            "id": format!("msg_{}_{}", self.id, self.lines.len()),
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": [block],
            "stop_reason": stop_reason,
            "usage": {"input_tokens": 3, "cache_read_input_tokens": 40_000, "output_tokens": 120},
        });
        self.push("assistant", message, None);
    }

    /// Returns the call's id.
    fn call(&mut self) -> String {
        let id = format!("toolu_{}", self.lines.len());
        let input =
            json!({"command": format!("sed -n 1,200p src/part{}.rs", self.dice.below(500))});
        self.reply(
            json!({"type": "tool_use", "id": id, "name": "Bash", "input": input}),
            "tool_use",
        );
        id
    }

    /// A result holds its text twice: once for the model, and once for the screen.
    fn result(&mut self, call: &str) {
        let kind = self.dice.pick(&[Text::Code, Text::Log, Text::Listing]);
        let text = kind.take(self.dice.draw(OUTPUT), &mut self.dice);
        let block = json!({"tool_use_id": call, "type": "tool_result", "content": text});
        let shown = json!({"stdout": text, "stderr": "", "interrupted": false});
        self.push(
            "user",
            json!({"role": "user", "content": [block]}),
            Some(shown),
        );
    }
}
