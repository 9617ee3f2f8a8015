//! A scripted stand-in for the Responses API, on loopback.

use std::io;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agents::loopback::{self, Response, fresh_id, items, text_of};

const PROVIDER: &str = "hangpoint_rehearsal";

/// One request of Codex's for a response.
pub struct Request<'a> {
    pub headers: &'a [(String, String)],
    pub body: &'a Value,
}

/// One thing that the model does in its reply.
pub enum Move {
    Item(Value),
    /// Sends an event, and waits this long.
    Event(Value, Duration),
    /// Leaves the stream open, and says no more.
    Stall,
    /// Answers with this HTTP status and this error instead. It has to come first.
    Fail(u16, Value),
}

/// A model that serves until the process ends.
pub struct ScriptedModel {
    pub url: String,
}

impl ScriptedModel {
    pub fn serve(
        script: impl Fn(&Request<'_>) -> Vec<Move> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let url = loopback::serve("/responses", move |request, response| {
            play(
                script(&Request {
                    headers: &request.headers,
                    body: &request.body,
                }),
                response,
            )
        })?;
        Ok(Self { url: url + "/v1" })
    }

    /// The `-c` settings that point Codex here. With a token of its own, a provider is sent none of the user's.
    pub fn settings(&self) -> [String; 2] {
        let provider = format!(
            r#"{{name="rehearsal",base_url="{}",wire_api="responses",experimental_bearer_token="none",requires_openai_auth=false}}"#,
            self.url
        );
        [
            format!("model_providers.{PROVIDER}={provider}"),
            format!(r#"model_provider="{PROVIDER}""#),
        ]
    }
}

fn play(moves: Vec<Move>, mut response: Response) -> io::Result<()> {
    if let Some(Move::Fail(status, error)) = moves.first() {
        return response.fail(*status, &json!({"error": error}));
    }
    let id = fresh_id("resp");
    response.begin()?;
    response.send(&json!({"type": "response.created", "response": {"id": id}}))?;
    for step in moves {
        match step {
            Move::Item(item) => {
                response.send(&json!({"type": "response.output_item.done", "item": item}))?
            }
            Move::Event(event, pause) => {
                response.send(&event)?;
                std::thread::sleep(pause);
            }
            Move::Stall | Move::Fail(..) => return response.stall(),
        }
    }
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    response.send(&json!({"type": "response.completed", "response": {"id": id, "usage": usage}}))
}

impl Request<'_> {
    /// The text of each tool output so far, in order.
    pub fn outputs(&self) -> Vec<String> {
        let is_an_output = |item: &&Value| {
            item["type"]
                .as_str()
                .is_some_and(|kind| kind.ends_with("call_output"))
        };
        items(&self.body["input"])
            .filter(is_an_output)
            .map(|item| text_of(&item["output"]))
            .collect()
    }

    /// Whether Codex has told the model that commands run in this shell.
    pub fn has_shell(&self, name: &str) -> bool {
        self.body["input"]
            .to_string()
            .contains(&format!("<shell>{name}"))
    }

    /// The namespace of a tool that Codex offers: `Some(None)` for one at the top.
    pub fn offers(&self, name: &str) -> Option<Option<&str>> {
        let of_input = items(&self.body["input"]).flat_map(|item| items(&item["tools"]));
        items(&self.body["tools"])
            .chain(of_input)
            .find_map(|group| {
                if items(&group["tools"]).any(|tool| tool["name"] == name) {
                    return Some(
                        group["name"]
                            .as_str()
                            .filter(|namespace| *namespace != "functions"),
                    );
                }
                (group["name"] == name || group["type"] == name).then_some(None)
            })
    }

    /// Calls a tool directly if it is offered so, and else from a code cell.
    pub fn call(&self, name: &str, arguments: &Value) -> Move {
        match (self.offers(name), self.offers("exec")) {
            (None, Some(_)) => Move::cell(&format!("text(await tools.{name}({arguments}));")),
            (namespace, _) => Move::function(name, namespace.flatten(), arguments),
        }
    }

    /// Runs a shell command in whichever dialect Codex offers, and lets it take this long.
    pub fn run(&self, command: &str, limit: Duration) -> Move {
        let millis = limit.as_millis();
        let shell = if self.has_shell("powershell") {
            ["powershell.exe", "-Command"]
        } else {
            ["sh", "-c"]
        };
        let words = [shell[0], shell[1], command];
        match ["shell_command", "shell", "local_shell"]
            .into_iter()
            .find(|tool| self.offers(tool).is_some() && self.offers("exec_command").is_none())
        {
            Some("shell_command") => self.call(
                "shell_command",
                &json!({"command": command, "timeout_ms": millis}),
            ),
            Some("shell") => self.call("shell", &json!({"command": words, "timeout_ms": millis})),
            Some(_) => Move::Item(json!({
                "type": "local_shell_call",
                "call_id": fresh_id("call"),
                "status": "completed",
                "action": {"type": "exec", "command": words},
            })),
            None if self.offers("exec_command").is_some() || self.offers("exec").is_none() => self
                .call(
                    "exec_command",
                    &json!({"cmd": command, "yield_time_ms": millis}),
                ),
            // Which shell tool a cell may call is known only inside it.
            None => Move::cell(&format!(
                "text(await (\"exec_command\" in tools ? tools.exec_command({}) : tools[\"shell\" + \"_command\"]({})));",
                json!({"cmd": command, "yield_time_ms": millis}),
                json!({"command": command, "timeout_ms": millis}),
            )),
        }
    }
}

impl Move {
    pub fn function(name: &str, namespace: Option<&str>, arguments: &Value) -> Self {
        let mut item = json!({
            "type": "function_call",
            "call_id": fresh_id("call"),
            "name": name,
            "arguments": arguments.to_string(),
        });
        if let Some(namespace) = namespace {
            item["namespace"] = namespace.into();
        }
        Self::Item(item)
    }

    pub fn cell(source: &str) -> Self {
        Self::Item(
            json!({"type": "custom_tool_call", "call_id": fresh_id("call"), "name": "exec", "input": source}),
        )
    }

    pub fn answer(text: &str) -> Self {
        let content = [json!({"type": "output_text", "text": text})];
        Self::Item(json!({
            "type": "message",
            "role": "assistant",
            "id": fresh_id("msg"),
            "phase": "final_answer",
            "content": content,
        }))
    }
}
