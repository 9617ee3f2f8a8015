//! A timeline as Chrome trace events, which Perfetto opens.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::timeline::name;
use crate::contract::timeline::Timeline;

/// Each session is a process. Its steps go on as many threads as overlap, since events on one must nest.
pub fn write(out: &mut dyn Write, timeline: &Timeline) -> io::Result<()> {
    let micros = |seconds: f64| (seconds * 1e6).round() as i64;
    let mut sessions: HashMap<Option<&str>, (usize, Vec<i64>)> =
        HashMap::from([(timeline.session.id.as_deref(), (1, Vec::new()))]);
    let process = |pid: usize, name: String| {
        json!({
            "ph": "M",
            "name": "process_name",
            "pid": pid,
            "tid": 0,
            "args": {"name": name},
        })
    };
    write!(
        out,
        r#"{{"displayTimeUnit":"ms","traceEvents":[{}"#,
        process(
            1,
            format!(
                "session {}",
                timeline.session.id.as_deref().unwrap_or_default()
            )
        )
    )?;
    let mut event = |event: Value| write!(out, ",\n{event}");
    for turn in &timeline.turns {
        let Some(began) = turn.started_at else {
            continue;
        };
        let title = turn
            .number
            .map_or_else(|| "last turn".to_owned(), |number| format!("turn {number}"));
        let length = micros(turn.seconds.unwrap_or_default());
        event(json!({
            "ph": "X",
            "name": title,
            "cat": "turn",
            "pid": 1,
            "tid": 0,
            "ts": began.unix_millis() * 1000,
            "dur": length,
            "args": turn.totals.as_ref().map_or(json!({}), |totals| json!(totals)),
        }))?;
        for (row, start) in turn
            .rows
            .iter()
            .filter_map(|row| Some((row, row.started_at?.unix_millis() * 1000)))
        {
            let (id, next_pid) = (row.session_id.as_deref(), sessions.len() + 1);
            let (pid, lanes) = sessions.entry(id).or_insert((next_pid, Vec::new()));
            if *pid == next_pid {
                event(process(
                    *pid,
                    format!("sub-agent {}", id.unwrap_or_default()),
                ))?;
            }
            let length = micros(row.seconds.unwrap_or_default());
            let lane = lanes
                .iter()
                .position(|busy_until| *busy_until <= start)
                .unwrap_or(lanes.len());
            lanes.resize(lanes.len().max(lane + 1), 0);
            lanes[lane] = start + length;
            let title = format!(
                "{}{}",
                if row.hang.is_some() {
                    "HANG POINT: "
                } else {
                    ""
                },
                name(row)
            );
            let details = json!({
                "tool": row.tool,
                "outcome": row.outcome,
                "exit_code": row.exit_code,
                "count": row.count,
                "line": row.line,
                "hang": row.hang,
            });
            event(json!({
                "ph": "X",
                "name": title,
                "cat": row.kind,
                "pid": *pid,
                "tid": lane + 1,
                "ts": start,
                "dur": length,
                "args": details,
            }))?;
        }
    }
    writeln!(out, "]}}")
}
