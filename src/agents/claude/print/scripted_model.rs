//! A scripted stand-in for the Messages API, on loopback.

use std::io;

use serde_json::{Value, json};

use crate::agents::loopback::{self, Response, fresh_id, items, text_of};

/// One request of Claude Code's for a reply.
pub struct Request<'a> {
    pub headers: &'a [(String, String)],
    pub body: &'a Value,
}

/// What the model does in its reply.
pub enum Move {
    Call(&'static str, Value),
    Answer(String),
    /// Leaves the stream open, and says nothing.
    Stall,
    /// Answers with this HTTP status, and an error of this type and message.
    Fail(u16, &'static str, String),
}

/// Serves until the process ends, and returns the base URL.
pub fn serve(script: impl Fn(&Request<'_>) -> Move + Send + Sync + 'static) -> io::Result<String> {
    loopback::serve("/v1/messages", move |request, response| {
        let body = &request.body;
        // With no tools it asks for a title or the like.
        let reply = match items(&body["tools"]).next() {
            Some(_) => script(&Request {
                headers: &request.headers,
                body,
            }),
            None => Move::Answer("none".to_owned()),
        };
        play(reply, &body["model"], response)
    })
}

fn play(reply: Move, model: &Value, mut response: Response) -> io::Result<()> {
    let (block, delta, stop_reason) = match reply {
        Move::Fail(status, kind, message) => {
            return response.fail(
                status,
                &json!({"type": "error", "error": {"type": kind, "message": message}}),
            );
        }
        Move::Stall => return response.begin().and_then(|()| response.stall()),
        Move::Call(name, input) => (
            json!({"type": "tool_use", "id": fresh_id("toolu"), "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Move::Answer(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let message = json!({"id": fresh_id("msg"), "type": "message", "role": "assistant", "model": model, "content": [], "stop_reason": null, "usage": usage});
    response.begin()?;
    for event in [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ] {
        response.send(&event)?;
    }
    Ok(())
}

impl Request<'_> {
    /// The text of each tool's result so far, in order.
    pub fn outputs(&self) -> Vec<String> {
        let blocks = items(&self.body["messages"]).flat_map(|message| items(&message["content"]));
        blocks
            .filter(|block| block["type"] == "tool_result")
            .map(|block| text_of(&block["content"]))
            .collect()
    }

    /// Whether any message holds this text.
    pub fn mentions(&self, text: &str) -> bool {
        self.body["messages"].to_string().contains(text)
    }
}
