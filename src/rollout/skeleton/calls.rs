//! Calls and outputs with no content, which the rules still read as they read the originals.

use serde_json::{Value, json};

use super::Numbers;
use crate::privacy;
use crate::rollout::{Action, Call, Handle, Invocation, Outcome, Output};
use crate::util::sentence::WITHHELD;
use crate::util::shell;

pub fn call(call: &Call, own_type: &[u8], numbers: &mut Numbers) -> Value {
    let (id, plan, number) = (
        numbers.call_id(&call.id),
        call.plan(),
        numbers.of(("call", call.digest())),
    );
    if !call.is_cell() {
        let mut arguments = plan
            .invocations
            .first()
            .map_or(json!({}), |invocation| self::arguments(invocation, numbers));
        arguments["number"] = number.into();
        return match own_type {
            b"custom_tool_call" => {
                json!({
                    "type": "custom_tool_call",
                    "call_id": id,
                    "name": tool(&call.name),
                    "input": format!("{WITHHELD} #{number}"),
                })
            }
            b"local_shell_call" => {
                json!({"type": "local_shell_call", "call_id": id, "action": arguments})
            }
            b"tool_search_call" => {
                json!({"type": "tool_search_call", "call_id": id, "arguments": arguments})
            }
            _ => {
                json!({
                    "type": "function_call",
                    "name": tool(&call.name),
                    "arguments": arguments.to_string(),
                    "call_id": id,
                })
            }
        };
    }
    let source = |invocation: &Invocation| {
        let mut arguments = arguments(invocation, numbers).to_string();
        if invocation.is_partial {
            arguments = format!(
                "{{...{arguments}, cmd: {} + computed}}",
                json!(command(invocation.command().unwrap_or_default(), numbers))
            );
        }
        let source = format!("tools[{}]({arguments})", json!(tool(&invocation.tool)));
        if invocation.is_conditional {
            format!("(computed ? {source} : null)")
        } else {
            source
        }
    };
    let calls: Vec<_> = plan.invocations.iter().map(source).collect();
    let body = match plan.concurrent {
        true => format!("await Promise.all([{}]);", calls.join(", ")),
        false => calls
            .iter()
            .map(|call| format!("await {call};"))
            .collect::<Vec<_>>()
            .join("\n"),
    };
    let timer = plan
        .timer
        .map(|span| format!("\nsetTimeout(computed, {});", span.as_millis()))
        .unwrap_or_default();
    json!({
        "type": "custom_tool_call",
        "call_id": id,
        "name": "exec",
        "input": format!("// cell {number}\n{body}{timer}"),
    })
}

pub fn tool(name: &str) -> String {
    privacy::tool(name).as_str().replace(WITHHELD, "withheld")
}

fn arguments(invocation: &Invocation, numbers: &mut Numbers) -> Value {
    let mut arguments = match &invocation.action {
        Action::Command { text, escalated } => {
            let mut arguments = json!({"cmd": text.as_deref().map(|text| command(text, numbers))});
            if *escalated {
                arguments["sandbox_permissions"] = "require_escalated".into();
            }
            arguments
        }
        Action::Poll {
            handle: Some(Handle::Cell(id)),
            ..
        } => json!({"cell_id": cell_id(id, numbers)}),
        Action::Poll { handle, types } => {
            let id = if let Some(Handle::Process(id)) = handle {
                Some(id)
            } else {
                None
            };
            json!({"session_id": id, "chars": if *types { WITHHELD } else { "" }})
        }
        Action::AwaitAgents(targets) => {
            json!({"targets": targets.iter().map(|id| numbers.id(id)).collect::<Vec<_>>()})
        }
        // Old versions ran it through the shell tool.
        Action::Patch if invocation.tool != "apply_patch" => json!({"command": ["apply_patch"]}),
        _ => json!({}),
    };
    for (key, span) in [
        ("timeout_ms", invocation.declared),
        ("yield_time_ms", invocation.yields_after),
    ] {
        if let Some(span) = span {
            arguments[key] = json!(span.as_millis());
        }
    }
    arguments
}

/// A command's shape with its number. Where the shape would read otherwise to the rules than the
/// command did, a stand-in that reads the same takes its place.
pub fn command(text: &str, numbers: &mut Numbers) -> String {
    let (shape, number) = (privacy::command_shape(text), numbers.of(("command", text)));
    let traits = |text: &str| (shell::only_reads(text), shell::is_polling(text));
    let shown = match traits(text) {
        own if own == traits(shape.as_str()) => shape.as_str(),
        (true, _) => "cat …",
        (_, true) => "sleep 1; …",
        _ => WITHHELD,
    };
    format!("{shown} #{number}")
}

fn cell_id(id: &str, numbers: &mut Numbers) -> String {
    id.parse::<u32>()
        .map_or_else(|_| numbers.id(id), |number| number.to_string())
}

pub fn output(output: &Output<'_>, own_type: &[u8], numbers: &mut Numbers) -> Value {
    let wall = output
        .wall
        .map(|wall| format!("Wall time: {} seconds\n", wall.as_secs_f64()))
        .unwrap_or_default();
    let text = text(output, numbers);
    let with_status = |status: &str| format!("{status}{wall}Output:\n{text}");
    let rebuilt = match &output.outcome {
        Outcome::Answered => with_status(""),
        Outcome::Exited(code) => with_status(&format!("Exit code: {code}\n")),
        Outcome::Running(Handle::Process(id)) => {
            with_status(&format!("Process running with session ID {id}\n"))
        }
        Outcome::Running(Handle::Cell(id)) => with_status(&format!(
            "Script running with cell ID {}\n",
            cell_id(id, numbers)
        )),
        Outcome::Failed => with_status("Script failed\n"),
        Outcome::NoNews => json!({"timed_out": true}).to_string(),
        Outcome::Refused => format!("{text} rejected: blocked by policy"),
        Outcome::Aborted => format!("{wall}aborted by user"),
    };
    let kind = super::known(
        "function_call_output custom_tool_call_output tool_search_output",
        own_type,
    );
    json!({"type": kind, "call_id": numbers.call_id(&output.call_id), "output": rebuilt})
}

/// Stands in for a tool's text: empty, one line or several as it was, and equal where it was equal.
fn text(output: &Output<'_>, numbers: &mut Numbers) -> String {
    let printed = output.printed();
    let tail = printed.tail();
    let Some(last_line) = tail.lines().rfind(|line| !line.trim().is_empty()) else {
        return String::new();
    };
    let more = if tail.trim().lines().count() > 1 {
        "…\n"
    } else {
        ""
    };
    let failed = if printed.reads_like_failure() {
        " failed"
    } else {
        ""
    };
    // The line's own number reads as a decimal, which like a timing does not make a result different.
    format!(
        "{more}result {} ({}.0){failed}",
        numbers.of(("result", printed.digest())),
        numbers.of(("line", last_line))
    )
}
