//! Outputs and ends of tools with no content, which the fold still reads as it reads the originals.

use serde_json::{Value, json};

use super::calls::cell_id;
use crate::model::{Action, Finished, Handle, Outcome, Output, Printed, Work};
pub use crate::privacy::stand_in::TextForm;
use crate::privacy::{Numbers, stand_in};

/// The `output` of an answer.
pub fn output(output: &Output<'_>, form: TextForm, numbers: &mut Numbers) -> Value {
    let text = stand_in::text(&output.outcome, output.printed, form, numbers);
    let wall = output
        .wall
        .map(|wall| format!("Wall time: {} seconds\n", wall.as_secs_f64()))
        .unwrap_or_default();
    let status = match &output.outcome {
        _ if output.was_declined => return "rejected by user".into(),
        Outcome::NoNews => return json!({"timed_out": true}).to_string().into(),
        Outcome::Refused => return format!("{text} rejected: blocked by policy").into(),
        Outcome::Aborted => return format!("{wall}aborted by user").into(),
        Outcome::Failed => "Script failed\n".to_owned(),
        Outcome::Running(Handle::Cell(id)) => {
            format!("Script running with cell ID {}\n", cell_id(id, numbers))
        }
        Outcome::Answered if output.was_terminated => "Script terminated\n".to_owned(),
        _ if !output.nested_walls.is_empty() => "Script completed\n".to_owned(),
        Outcome::Answered => String::new(),
        Outcome::Exited(code) => format!("Exit code: {code}\n"),
        Outcome::Running(Handle::Process(id)) => format!("Process running with session ID {id}\n"),
    };
    let Some((nested_wall, earlier_walls)) = output.nested_walls.split_last() else {
        return format!("{status}{wall}Output:\n{text}").into();
    };
    let mut result = json!({"wall_time_seconds": nested_wall.as_secs_f64()});
    match output.outcome {
        Outcome::Exited(code) => result["exit_code"] = code.into(),
        Outcome::Running(Handle::Process(id)) => result["session_id"] = id.into(),
        _ => {}
    }
    result["output"] = text.into();
    let mut parts = vec![format!("{status}{wall}Output:\n")];
    parts.extend(
        earlier_walls
            .iter()
            .map(|wall| json!({"wall_time_seconds": wall.as_secs_f64(), "output": ""}).to_string()),
    );
    parts.push(result.to_string());
    parts
        .into_iter()
        .map(|text| json!({"text": text}))
        .collect()
}

/// The end of a tool: its type as an event, its type as an item, and its members.
pub fn finished(
    finished: &Finished,
    printed: Printed<'_>,
    numbers: &mut Numbers,
) -> (&'static str, &'static str, Value) {
    let status = if finished.has_failed {
        "failed"
    } else {
        "completed"
    };
    let duration = finished
        .duration
        .map(|time| json!({"secs": time.as_secs(), "nanos": time.subsec_nanos()}));
    let text = stand_in::text(
        &Outcome::Exited(finished.has_failed.into()),
        printed,
        TextForm::Result,
        numbers,
    );
    match &finished.work {
        Work::Command {
            text: command,
            process,
        } => {
            let fields = json!({
                "command": ["sh", "-c", stand_in::command(command, numbers)],
                "process_id": process.map(|id| id.to_string()),
                "status": status,
                "aggregated_output": text,
                "duration": duration,
            });
            ("exec_command_end", "CommandExecution", fields)
        }
        Work::Patch => ("patch_apply_end", "FileChange", json!({"status": status})),
        Work::Mcp { tool } => {
            let tool = stand_in::tool(tool, &Action::Mcp, numbers);
            let fields = json!({"tool": tool, "invocation": {"tool": tool}, "duration": duration, "result": text});
            ("mcp_tool_call_end", "McpToolCall", fields)
        }
    }
}
