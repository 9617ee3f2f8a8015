//! A scripted stand-in for the Responses API, on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

const LONGEST_REQUEST: u64 = 64 << 20;
const PROVIDER: &str = "hangpoint_rehearsal";

/// One request of Codex's.
pub struct Request {
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

/// One thing that the model does in its reply.
pub enum Move {
    Item(Value),
    /// Leaves the stream open, and says no more.
    Stall,
}

/// Serves until the process ends.
pub struct Model {
    pub url: String,
}

impl Model {
    pub fn serve(
        script: impl Fn(&Request) -> Vec<Move> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (url, script) = (
            format!("http://{}/v1", listener.local_addr()?),
            Arc::new(script),
        );
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let script = script.clone();
                thread::spawn(move || answer(stream, &*script));
            }
        });
        Ok(Self { url })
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

fn answer(mut stream: TcpStream, script: &impl Fn(&Request) -> Vec<Move>) -> io::Result<()> {
    let Some(request) = read_request(&stream)? else {
        return stream.write_all(
            b"HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
        );
    };
    stream.write_all(
        b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n",
    )?;
    let send = |event: Value| {
        (&stream).write_all(
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().unwrap_or_default()
            )
            .as_bytes(),
        )
    };
    let id = fresh_id("resp");
    send(json!({"type": "response.created", "response": {"id": id}}))?;
    for step in script(&request) {
        match step {
            Move::Item(item) => send(json!({"type": "response.output_item.done", "item": item}))?,
            Move::Stall => return io::copy(&mut &stream, &mut io::sink()).map(drop),
        }
    }
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    send(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}))
}

/// `None` for anything but a request for a response, such as one for the list of models.
fn read_request(stream: &TcpStream) -> io::Result<Option<Request>> {
    let (mut reader, mut head) = (BufReader::new(stream.take(LONGEST_REQUEST)), Vec::new());
    while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head)? > 0 {}
    let mut slots = [httparse::EMPTY_HEADER; 128];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: Vec<_> = parsed
        .headers
        .iter()
        .map(|header| {
            (
                header.name.to_lowercase(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        })
        .collect();
    let length = headers
        .iter()
        .find(|(name, _)| name == "content-length")
        .and_then(|(_, length)| length.parse().ok());
    let body = serde_json::from_reader(reader.take(length.unwrap_or(0))).ok();
    Ok(body
        .filter(|_| parsed.path.is_some_and(|path| path.ends_with("/responses")))
        .map(|body| Request { headers, body }))
}

fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Request {
    /// The text of each tool output so far, in order.
    pub fn outputs(&self) -> Vec<String> {
        let outputs = list(&self.body["input"]).filter(|item| {
            item["type"]
                .as_str()
                .is_some_and(|kind| kind.ends_with("call_output"))
        });
        let text = |output: &Value| {
            output.as_str().map_or_else(
                || {
                    list(output)
                        .filter_map(|part| part["text"].as_str())
                        .collect()
                },
                str::to_owned,
            )
        };
        outputs.map(|item| text(&item["output"])).collect()
    }

    /// The namespace of a tool that Codex offers: `Some(None)` for one at the top.
    pub fn offers(&self, name: &str) -> Option<Option<&str>> {
        let mut groups = list(&self.body["tools"])
            .chain(list(&self.body["input"]).flat_map(|item| list(&item["tools"])));
        groups.find_map(
            |group| match list(&group["tools"]).any(|tool| tool["name"] == name) {
                true => Some(
                    group["name"]
                        .as_str()
                        .filter(|namespace| *namespace != "functions"),
                ),
                false => (group["name"] == name || group["type"] == name).then_some(None),
            },
        )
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
        let shell = if self.body["input"].to_string().contains("<shell>powershell") {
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
