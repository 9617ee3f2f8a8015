//! Calls with no content, which the fold still reads as it reads the originals.

use serde_json::{Value, json};

use crate::model::{Action, Call, Cell, Handle, Invocation, Order, Reach};
use crate::privacy::{Numbers, stand_in};
use crate::session::progress::identity;
use crate::util::sentence::WITHHELD;

/// The payload of a call whose own was of the type `own_type`.
pub fn call(call: &Call, own_type: &[u8], numbers: &mut Numbers) -> Value {
    let id = numbers.call_id(&call.id);
    let number = numbers.of(("call", identity::of_call(call)));
    if let Some(cell) = &call.cell {
        let source = cell_source(call, cell, number, numbers);
        return json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": source});
    }
    let action = call.actions().next().unwrap_or(&Action::Other);
    let name = stand_in::tool(&call.name, action, numbers);
    let mut arguments = call
        .invocations
        .first()
        .map_or(json!({}), |invocation| arguments(invocation, numbers));
    arguments["number"] = number.into();
    match own_type {
        b"custom_tool_call" => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": format!("{WITHHELD} #{number}")})
        }
        b"local_shell_call" => {
            json!({"type": "local_shell_call", "call_id": id, "action": arguments})
        }
        b"tool_search_call" => {
            json!({"type": "tool_search_call", "call_id": id, "arguments": arguments})
        }
        _ => {
            json!({"type": "function_call", "name": name, "arguments": arguments.to_string(), "call_id": id})
        }
    }
}

/// JavaScript that makes the same calls as a cell, and nothing else.
fn cell_source(call: &Call, cell: &Cell, number: usize, numbers: &mut Numbers) -> String {
    let mut source = format!(
        "// @exec: {}\n// cell {number}\n",
        json!({"yield_time_ms": cell.yields_after.map(|time| time.as_millis())})
    );
    let calls: Vec<_> = call
        .invocations
        .iter()
        .map(|invocation| nested_call(invocation, numbers))
        .collect();
    match cell.order {
        Order::Concurrent => source += &format!("await Promise.all([{}]);\n", calls.join(", ")),
        Order::Sequential => source.extend(calls.iter().map(|call| format!("await {call};\n"))),
    }
    if let Some(timer) = cell.timer {
        source += &format!("setTimeout(computed, {});\n", timer.as_millis());
    }
    source
}

fn nested_call(invocation: &Invocation, numbers: &mut Numbers) -> String {
    let mut arguments = arguments(invocation, numbers).to_string();
    if invocation.is_partial {
        let command = json!(stand_in::command(
            invocation.command().unwrap_or_default(),
            numbers
        ));
        arguments = format!("{{...{arguments}, cmd: {command} + computed}}");
    }
    let tool = stand_in::tool(&invocation.tool, &invocation.action, numbers);
    let call = format!("tools[{}]({arguments})", json!(tool));
    match invocation.reach {
        Reach::Once => call,
        Reach::Maybe => format!("(computed ? {call} : null)"),
        Reach::Repeatedly => format!("computed.map(() => {call})"),
    }
}

fn arguments(invocation: &Invocation, numbers: &mut Numbers) -> Value {
    let mut arguments = match &invocation.action {
        Action::Command { text, is_escalated } => {
            let mut arguments =
                json!({"cmd": text.as_deref().map(|text| stand_in::command(text, numbers))});
            if *is_escalated {
                arguments["sandbox_permissions"] = "require_escalated".into();
            }
            if let Some(folder) = &invocation.folder {
                arguments["workdir"] = format!("folder {}", numbers.of(("folder", folder))).into();
            }
            arguments
        }
        Action::Poll {
            handle: Some(Handle::Cell(id)),
            ..
        } => json!({"cell_id": cell_id(id, numbers)}),
        Action::Poll {
            handle,
            sends_input,
        } => {
            let id = match handle {
                Some(Handle::Process(id)) => Some(id),
                _ => None,
            };
            json!({"session_id": id, "chars": if *sends_input { WITHHELD } else { "" }})
        }
        Action::AwaitAgents(targets) | Action::CloseAgents(targets) => {
            json!({"targets": targets.iter().map(|id| numbers.id(id)).collect::<Vec<_>>()})
        }
        // Old versions ran a patch through the shell tool.
        Action::Patch if invocation.tool != "apply_patch" => json!({"command": ["apply_patch"]}),
        _ => json!({}),
    };
    for (key, time) in [
        ("timeout_ms", invocation.timeout),
        ("yield_time_ms", invocation.yields_after),
    ] {
        if let Some(time) = time {
            arguments[key] = json!(time.as_millis());
        }
    }
    arguments
}

pub fn cell_id(id: &str, numbers: &mut Numbers) -> String {
    id.parse::<u32>()
        .map_or_else(|_| numbers.id(id), |number| number.to_string())
}
