//! Scripts for the model: ways to work, and ways to wait.

use std::thread::sleep;
use std::time::Duration;

use hangpoint::agents::codex::exec::scripted_model::{Move, Request};
use serde_json::{Value, json};

use super::rig::HOUR;

pub const SECOND: Duration = Duration::from_secs(1);

/// Runs a command, and polls it until it has ended.
pub fn polls(command: &'static str) -> impl Fn(&Request<'_>, usize) -> Vec<Move> {
    move |request, _| {
        let outputs = request.outputs();
        let Some(last) = outputs.last() else {
            return vec![request.run(command, SECOND)];
        };
        let after_its_name = [
            "session ID ",
            "\"session_id\":",
            "<command_sessions>running ",
        ]
        .iter()
        .find_map(|name| Some(last.split_once(name)?.1));
        let Some(rest) = after_its_name else {
            return vec![Move::answer("Done.")];
        };
        let digits: String = rest.chars().take_while(char::is_ascii_digit).collect();
        let poll = json!({"session_id": digits.parse::<u64>().unwrap(), "chars": "", "yield_time_ms": 5000});
        vec![request.call("write_stdin", &poll)]
    }
}

/// Runs a cell, and polls it until it has ended.
pub fn awaits_cell(source: &str) -> impl Fn(&Request<'_>, usize) -> Vec<Move> + use<> {
    let source = format!("// @exec: {{\"yield_time_ms\": 1000}}\n{source}");
    move |request, _| {
        vec![match request.outputs().last() {
            None => Move::cell(&source),
            Some(last) if last.contains("Script running") => Move::function(
                "wait",
                None,
                &json!({"cell_id": "1", "yield_time_ms": 2000}),
            ),
            Some(_) => Move::answer("Done."),
        }]
    }
}

/// Has a cell poll the command, so that the log shows none of its output.
pub fn in_a_cell(command: &str) -> impl Fn(&Request<'_>, usize) -> Vec<Move> + use<> {
    awaits_cell(&format!(
        "let run = await tools.exec_command({{cmd: {command:?}, yield_time_ms: 1000}});
         while (run.session_id) run = await tools.write_stdin({{session_id: run.session_id, chars: ''}});"
    ))
}

pub fn repeats(command: &'static str) -> impl Fn(&Request<'_>, usize) -> Vec<Move> {
    move |request, _| {
        sleep(SECOND / 2);
        vec![request.run(command, HOUR)]
    }
}

/// Runs this many commands, of a second each and all different.
pub fn takes_steps(count: usize) -> impl Fn(&Request<'_>, usize) -> Vec<Move> {
    move |request, done| {
        vec![match done < count {
            true => request.run(
                &format!("sleep 1; echo {done} | tee -a steps; seq 300"),
                HOUR,
            ),
            false => Move::answer("Done."),
        }]
    }
}

/// Sends one event again and again, with pauses between, and then answers.
pub fn streams(
    event: Value,
    count: usize,
    pause: Duration,
) -> impl Fn(&Request<'_>, usize) -> Vec<Move> {
    move |_, _| {
        let item = json!({"type": "message", "role": "assistant", "id": "msg_1", "content": []});
        let mut moves = vec![Move::Event(
            json!({"type": "response.output_item.added", "item": item}),
            Duration::ZERO,
        )];
        moves.extend((0..count).map(|_| Move::Event(event.clone(), pause)));
        moves.push(Move::answer("Done."));
        moves
    }
}

pub fn looks_up_a_ticket(request: &Request<'_>, done: usize) -> Vec<Move> {
    vec![match request.offers("exec") {
        _ if done > 0 => Move::answer("Done."),
        Some(_) => request.call("mcp__tickets__lookup", &json!({})),
        None => Move::function(
            "lookup",
            request.offers("lookup").flatten().or(Some("mcp__tickets")),
            &json!({}),
        ),
    }]
}

/// Hands the work to a sub-agent, which plays `child`, and waits for it.
pub fn delegates(
    child: impl Fn(&Request<'_>, usize) -> Vec<Move>,
) -> impl Fn(&Request<'_>, usize) -> Vec<Move> {
    move |request, done| {
        if request
            .headers
            .iter()
            .any(|(name, _)| name == "x-openai-subagent")
        {
            return child(request, done);
        }
        vec![match done {
            0 => request.call(
                "spawn_agent",
                &json!({"task_name": "steps", "message": "Take the steps.", "fork_turns": "none"}),
            ),
            1 => request.call("wait_agent", &json!({"timeout_ms": 3_600_000})),
            _ => Move::answer("Done."),
        }]
    }
}
