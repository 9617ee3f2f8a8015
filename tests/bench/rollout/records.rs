//! The records of a session other than calls and outputs, in the form of each era.

use serde_json::{Value, json};

use super::{Era, Rollout};
use crate::dice::{Dice, Spread};
use crate::script::uuid;
use crate::text::{Text, fill};

const PROMPT: Spread = Spread([4, 20, 50, 130, 400, 1500, 8000, 30_000]);
const COMMENTARY: Spread = Spread([40, 90, 130, 190, 270, 380, 600, 1200]);
const ANSWER: Spread = Spread([10, 150, 400, 900, 1800, 3200, 7000, 15_000]);
const REASONING: Spread = Spread([900, 950, 1000, 1200, 1900, 3600, 11_000, 30_000]);
const GUIDANCE: Spread = Spread([300, 600, 2000, 6000, 12_000, 20_000, 30_000, 40_000]);
const IMAGE: Spread = Spread([20, 40, 80, 160, 350, 800, 1800, 3000]);

impl Rollout {
    fn line(&mut self, object: &Value) {
        let line = format!("{object}\n");
        self.lines += 1;
        self.bytes += line.len();
        self.pending += &line;
    }

    fn record(&mut self, kind: &str, payload: Value) {
        let mut line = json!({"timestamp": self.now});
        match self.era {
            Era::Bare if kind == "response_item" => return self.line(&payload),
            Era::Bare => return,
            Era::Paginated => line["ordinal"] = self.lines.into(),
            _ => {}
        }
        line["type"] = kind.into();
        line["payload"] = payload;
        if self.era == Era::Paginated && kind == "response_item" {
            line["metadata"] = json!({"history_sequence": self.lines, "client_authored": false});
        }
        self.line(&line);
    }

    pub(super) fn event(&mut self, payload: Value) {
        self.record("event_msg", payload);
    }

    pub(super) fn item(&mut self, mut payload: Value) {
        if self.era >= Era::Cells {
            let members = payload.as_object_mut().unwrap();
            members.shift_insert(1, "id".into(), self.new_id().into());
            payload["internal_chat_message_metadata_passthrough"] =
                json!({"turn_id": self.turn_id});
        }
        self.record("response_item", payload);
    }

    pub(super) fn item_completed(&mut self, item: Value) {
        self.event(json!({
            "type": "item_completed", "thread_id": self.id, "turn_id": self.turn_id, "item": item,
            "started_at_ms": self.now.unix_millis(), "completed_at_ms": self.now.unix_millis(),
        }));
    }

    pub(super) fn new_id(&self) -> String {
        uuid(self.now, self.lines as u64)
    }

    pub(super) fn header(&mut self) {
        let version = match self.era {
            Era::Bare => {
                let header = json!({"id": self.id, "timestamp": self.began, "instructions": null});
                return self.line(&header);
            }
            Era::Unmarked => "0.98.0",
            Era::Marked => "0.136.0",
            Era::Cells => "0.146.0",
            Era::Paginated => "0.177.4",
        };
        let source = match &self.parent {
            Some(id) => json!({"subagent": {"thread_spawn": {"parent_thread_id": id, "depth": 1}}}),
            None => json!("vscode"),
        };
        let header = json!({
            "id": self.id, "timestamp": self.began, "cwd": self.cwd, "originator": "Codex Desktop",
            "cli_version": version, "source": source, "thread_source": "user",
            "model_provider": "openai", "base_instructions": {"text": self.instructions},
            "dynamic_tools": self.dynamic_tools(),
            "git": {"commit_hash": "5d41402abc4b2a76b9719d911017c592ae1f07c3", "branch": "main"},
        });
        self.record("session_meta", header);
    }

    /// The schemas of the desktop application's own tools. They are the same in each header.
    fn dynamic_tools(&self) -> Vec<Value> {
        let mut dice = Dice::new(self.instructions.len() as u64);
        let count = if self.era >= Era::Marked {
            dice.below(22)
        } else {
            0
        };
        let mut tools = Vec::new();
        for _ in 0..count {
            let mut properties = json!({});
            for _ in 0..8 {
                properties[fill("@_@", &mut dice)] = json!({
                    "type": ["string", "null"], "description": fill("The @ of the @.", &mut dice),
                });
            }
            tools.push(json!({
                "name": fill("@_@", &mut dice), "description": Text::Prose.take(200, &mut dice),
                "inputSchema": {"type": "object", "properties": properties, "required": []},
            }));
        }
        tools
    }

    pub(super) fn turn_started(&mut self) {
        if self.era >= Era::Marked {
            self.event(json!({
                "type": "task_started", "turn_id": self.turn_id,
                "started_at": self.now.unix_millis() / 1000, "model_context_window": 258_400,
                "collaboration_mode_kind": "default",
            }));
        }
    }

    pub(super) fn preamble(&mut self) {
        if self.era >= Era::Marked {
            let guidance = self.text(Text::Prose, GUIDANCE);
            self.message("developer", guidance);
        }
        let rules = self.text(self.language, PROMPT);
        self.message("user", &format!("<environment_context>\n{rules}"));
    }

    pub(super) fn settings(&mut self) {
        let mut entries = Vec::new();
        for (kind, access) in [("root", "read"), ("tmpdir", "write")] {
            let path = json!({"type": "special", "value": {"kind": kind}});
            entries.push(json!({"path": path, "access": access}));
        }
        for (folder, access) in [("", "write"), ("/.git", "read"), ("/.codex", "read")] {
            let path = json!({"type": "path", "path": format!("{}{folder}", self.cwd)});
            entries.push(json!({"path": path, "access": access}));
        }
        let instructions = &self.instructions[..self.instructions.floor_char_boundary(2500)];
        let mut settings = json!({
            "turn_id": self.turn_id, "cwd": self.cwd, "current_date": "2026-06-01",
            "timezone": "Etc/UTC", "approval_policy": "on-request",
            "sandbox_policy": {"type": "workspace-write", "network_access": false},
            "permission_profile": {
                "type": "managed", "file_system": {"type": "restricted", "entries": entries},
                "network": "restricted",
            },
            "model": "gpt-5.5", "personality": "pragmatic",
            "collaboration_mode": {"mode": "default", "settings": {
                "model": "gpt-5.5", "reasoning_effort": "high", "developer_instructions": null,
            }},
            "summary": "auto", "user_instructions": instructions,
            "truncation_policy": {"mode": "tokens", "limit": 10_000},
        });
        if self.era == Era::Unmarked {
            let members = settings.as_object_mut().unwrap();
            members.shift_remove("turn_id");
            members.shift_remove("permission_profile");
        }
        self.record("turn_context", settings);
    }

    fn message(&mut self, role: &str, text: &str) {
        let content = json!([{"type": "input_text", "text": text}]);
        self.item(json!({"type": "message", "role": role, "content": content}));
    }

    pub(super) fn prompt(&mut self) {
        let text = self.text(self.language, PROMPT);
        let mut content = vec![json!({"type": "input_text", "text": text})];
        if self.dice.percent(1) {
            let image = Text::Base64.take(self.dice.draw(IMAGE) << 10, &mut self.dice);
            let url = format!("data:image/png;base64,{image}");
            content.push(json!({"type": "input_image", "image_url": url}));
        }
        self.item(json!({"type": "message", "role": "user", "content": content}));
        if self.era == Era::Paginated {
            let content = json!([{"type": "text", "text": text, "text_elements": []}]);
            let item = json!({"type": "UserMessage", "id": self.new_id(), "content": content});
            self.item_completed(item);
        } else {
            self.event(json!({"type": "user_message", "message": text, "images": []}));
        }
    }

    pub(super) fn reasoning(&mut self) {
        let mut summary = Vec::new();
        if self.era <= Era::Unmarked {
            let text = self.text(Text::Prose, COMMENTARY);
            self.event(json!({"type": "agent_reasoning", "text": text}));
            summary.push(json!({"type": "summary_text", "text": text}));
        }
        if self.era == Era::Paginated {
            let item = json!({"type": "Reasoning", "id": self.new_id(), "summary_text": []});
            self.item_completed(item);
        }
        let encrypted = self.text(Text::Base64, REASONING);
        self.item(json!({
            "type": "reasoning", "summary": summary, "content": null,
            "encrypted_content": encrypted,
        }));
    }

    fn say(&mut self, text: &str, phase: &str) {
        let mut event = json!({"type": "agent_message", "message": text});
        let content = json!([{"type": "output_text", "text": text}]);
        let mut item = json!({"type": "message", "role": "assistant", "content": content});
        if self.era >= Era::Marked {
            event["phase"] = phase.into();
            item["phase"] = phase.into();
        }
        if self.era == Era::Paginated {
            self.item_completed(json!({
                "type": "AgentMessage", "id": self.new_id(),
                "content": [{"type": "Text", "text": text}], "phase": phase,
            }));
        } else {
            self.event(event);
        }
        self.item(item);
    }

    pub(super) fn commentary(&mut self) {
        let text = self.text(self.language, COMMENTARY);
        self.say(text, "commentary");
    }

    pub(super) fn answer(&mut self) {
        let text = self.text(self.language, ANSWER);
        self.say(text, "final_answer");
        self.stream_end();
        self.token_count();
        if self.era >= Era::Marked {
            self.event(json!({
                "type": "task_complete", "turn_id": self.turn_id, "last_agent_message": text,
                "completed_at": self.now.unix_millis() / 1000,
            }));
        }
    }

    pub(super) fn interrupt(&mut self) {
        self.message("user", "<turn_aborted>\nThe user interrupted the turn.");
        let abort =
            json!({"type": "turn_aborted", "turn_id": self.turn_id, "reason": "interrupted"});
        self.event(abort);
    }

    pub(super) fn compaction(&mut self) {
        let mut history = Vec::new();
        for _ in 0..20 {
            let content = json!([{"type": "input_text", "text": self.text(self.language, PROMPT)}]);
            history.push(json!({"type": "message", "role": "user", "content": content}));
        }
        self.record(
            "compacted",
            json!({"message": "", "replacement_history": history}),
        );
        self.event(json!({"type": "context_compacted"}));
        self.tokens = 0;
    }

    fn usage(&self) -> Value {
        let input = 12_000 + self.tokens;
        json!({
            "input_tokens": input, "cached_input_tokens": input / 128 * 120, "output_tokens": 412,
            "reasoning_output_tokens": 143, "total_tokens": input + 412,
        })
    }

    pub(super) fn stream_end(&mut self) {
        if self.era == Era::Paginated {
            let payload = json!({
                "thread_id": self.id, "turn_id": self.turn_id, "session_id": self.id,
                "root_turn_id": self.turn_id, "response_id": self.new_id(), "model": "gpt-5.5",
                "usage": self.usage(), "turn_token_usage": self.usage(),
                "thread_token_usage": self.usage(),
            });
            self.record("token_usage_record", payload);
        }
    }

    pub(super) fn token_count(&mut self) {
        if self.era == Era::Bare {
            self.line(&json!({"record_type": "state"}));
            return self.line(&json!({"record_type": "state"}));
        }
        let window = |minutes| {
            json!({
                "used_percent": 12.0, "window_minutes": minutes, "resets_at": 1_780_310_000,
            })
        };
        let mut limits = json!({
            "limit_id": "codex", "limit_name": null, "primary": window(300),
            "secondary": window(10_080),
            "credits": {"has_credits": false, "unlimited": false, "balance": "0"},
            "plan_type": "plus", "rate_limit_reached_type": null,
        });
        if self.era == Era::Unmarked {
            let members = limits.as_object_mut().unwrap();
            members.retain(|key, _| !key.contains("limit"));
        }
        let info = json!({
            "total_token_usage": self.usage(), "last_token_usage": self.usage(),
            "model_context_window": 258_400,
        });
        self.event(json!({"type": "token_count", "info": info, "rate_limits": limits}));
    }
}
