//! A report as Markdown, in the order of Codex's own bug template.
//!
//! Whatever came from a log stands in a code span or a fenced block, where it cannot become markup,
//! a link or a mention.

use std::fmt::{self, Display, Formatter};

use super::words::{label, outcome, setting, span, title};
use crate::contract::{Status, WaitEnd};
use crate::privacy::Shared;
use crate::privacy::report::{Configuration, HangPoint, Report, RunEnding, Step};
use crate::util::sentence::Count;
use crate::util::time::Time;

pub struct Markdown<'a>(pub &'a Report);

impl Display for Markdown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        if report.includes_commands {
            writeln!(
                f,
                "> **Read this before posting.** It holds whole commands and the names of tools, \
                 in which only known forms of secrets are masked.\n"
            )?;
        }
        environment(f, report)?;
        verdict(f, report)?;
        list(
            f,
            "### How `hangpoint run` ended",
            report.runs.iter().map(run_ending),
        )?;
        earlier(f, &report.earlier)?;
        let changes = report.changes.iter().map(|change| {
            format!(
                "{} was `{}` and is `{}`",
                setting(change.field),
                change.was,
                change.now
            )
        });
        list(
            f,
            "### What changed since the last session that completed",
            changes,
        )?;
        if !report.steps.is_empty() {
            writeln!(
                f,
                "### Last steps (UTC)\n\n{}",
                Fenced(&report.steps.iter().map(step).collect::<Vec<_>>().join("\n"))
            )?;
        }
        list(
            f,
            "### Hooks and MCP servers",
            report.configuration.iter().flat_map(configuration),
        )?;
        report
            .hang_point
            .iter()
            .try_for_each(|point| processes(f, point))?;
        list(f, "### Warnings", report.warnings.iter())?;
        writeln!(
            f,
            "<sub>Written by hangpoint {}. `…` stands for what it left out.</sub>",
            report.hangpoint_version
        )
    }
}

fn environment(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let session = &report.session;
    let code = |value: &Option<Shared>| {
        value
            .as_ref()
            .map_or_else(|| "unknown".to_owned(), |value| format!("`{value}`"))
    };
    writeln!(f, "### Environment\n")?;
    writeln!(
        f,
        "- **{} version:** {}, client {}",
        session.agent.name(),
        code(
            &session
                .codex_version
                .clone()
                .or(session.claude_version.clone())
        ),
        code(&session.originator)
    )?;
    writeln!(f, "- **Model:** {}", code(&session.model))?;
    writeln!(
        f,
        "- **Platform:** {}",
        session.platform.unwrap_or("unknown")
    )?;
    writeln!(f, "- **Thread id:** {}", code(&session.id))?;
    writeln!(
        f,
        "- **Policy:** sandbox {}, approval {}\n",
        code(&session.sandbox),
        code(&session.approval_policy)
    )
}

fn verdict(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    write!(f, "### What happened\n\n**{}.** ", title(report.status))?;
    let Some(point) = &report.hang_point else {
        let Some(error) = &report.error else {
            if report.status != Status::Completed {
                return writeln!(f, "No wait and no error were seen.\n");
            }
            let before = if report.earlier.is_empty() {
                ""
            } else {
                " The session had hung before that."
            };
            return writeln!(f, "The last turn ended normally.{before}\n");
        };
        let code = error
            .code
            .as_ref()
            .map(|code| format!(" (`{code}`)"))
            .unwrap_or_default();
        let reset = error
            .resets_at
            .map(|time| format!(" It resets at {}.", date(time)))
            .unwrap_or_default();
        return writeln!(f, "{}{code}.{reset}\n", error.summary);
    };
    writeln!(f, "{}\n", sentence(point))?;
    point
        .command
        .iter()
        .try_for_each(|command| writeln!(f, "{}", Fenced(command.as_str())))?;
    grounds(f, point)
}

fn grounds(f: &mut Formatter<'_>, point: &HangPoint) -> fmt::Result {
    list(f, "Evidence:", point.evidence.iter())?;
    list(
        f,
        "Could also be:",
        point.alternatives.iter().map(|other| &other.why),
    )
}

fn sentence(point: &HangPoint) -> String {
    let tool = point
        .tool
        .as_ref()
        .map(|tool| format!(" in `{tool}`"))
        .unwrap_or_default();
    let since = point
        .since
        .map(|time| format!(" since {}", date(time)))
        .unwrap_or_default();
    let waited = point
        .waited_seconds
        .map(|seconds| format!(", for {}", span(seconds)))
        .unwrap_or_default();
    let (kind, confidence): (&str, &str) = (point.kind.into(), point.confidence.into());
    format!(
        "{}{tool}{since}{waited} (kind `{kind}`, {confidence} confidence).",
        point.summary
    )
}

fn run_ending(run: &RunEnding) -> String {
    match run.ended_at {
        Some(time) => format!("{}: {}", date(time), run.summary),
        None => run.summary.to_string(),
    }
}

fn earlier(f: &mut Formatter<'_>, points: &[HangPoint]) -> fmt::Result {
    if !points.is_empty() {
        writeln!(f, "### Earlier in the session\n")?;
    }
    for point in points {
        let end = match point.ended {
            Some(WaitEnd::CutOff) => "The turn was cut off",
            Some(WaitEnd::Interrupted) => "It was interrupted",
            Some(WaitEnd::Failed) => "The turn failed, and the session was resumed",
            Some(WaitEnd::Ended) | None => "The wait ended by itself",
        };
        writeln!(f, "{} {end}.\n", sentence(point))?;
        point
            .command
            .iter()
            .try_for_each(|command| writeln!(f, "{}", Fenced(command.as_str())))?;
    }
    points.last().map_or(Ok(()), |latest| grounds(f, latest))
}

fn step(step: &Step) -> String {
    let start = step
        .at
        .map(|time| time.utc().format("%H:%M:%S").to_string())
        .unwrap_or_default();
    let what = label(
        step.tool.as_str(),
        step.command.as_ref().map(Shared::as_str),
        step.is_poll,
    );
    format!(
        "{start:8} {:>7}  {:9}  {what}",
        step.seconds.map_or_else(|| "?".to_owned(), span),
        outcome(step.outcome, step.exit_code)
    )
}

fn configuration(config: &Configuration) -> Vec<String> {
    let hooks = config.hooks.iter().map(|hooks| {
        format!(
            "`{}`: {}, {} without a timeout",
            <&str>::from(hooks.event),
            Count(hooks.count as u64, "hook"),
            hooks.without_timeout
        )
    });
    let servers = match (config.stdio_mcp_servers, config.http_mcp_servers) {
        (0, 0) => "No MCP servers".to_owned(),
        (stdio, http) => {
            format!(
                "MCP servers: {stdio} over stdio, {http} over HTTP, {} required",
                config.required_mcp_servers
            )
        }
    };
    hooks
        .chain(config.hooks.is_empty().then(|| "No hooks".to_owned()))
        .chain([servers])
        .collect()
}

fn processes(f: &mut Formatter<'_>, point: &HangPoint) -> fmt::Result {
    if point.processes.is_empty() {
        return Ok(());
    }
    writeln!(
        f,
        "### Processes\n\n| pid | parent | program | age | CPU | state |\n|--:|--:|---|--:|--:|---|"
    )?;
    for process in &point.processes {
        let (parent, state) = (
            process
                .parent
                .map(|pid| pid.to_string())
                .unwrap_or_default(),
            <&str>::from(process.activity).replace('_', " "),
        );
        let (age, cpu) = (span(process.age_seconds), span(process.cpu_seconds));
        writeln!(
            f,
            "| {} | {parent} | `{}` | {age} | {cpu} | {state} |",
            process.pid, process.program
        )?;
    }
    writeln!(f)
}

fn list(
    f: &mut Formatter<'_>,
    heading: &str,
    items: impl Iterator<Item = impl Display>,
) -> fmt::Result {
    let items: Vec<_> = items.map(|item| format!("- {item}\n")).collect();
    if items.is_empty() {
        Ok(())
    } else {
        writeln!(f, "{heading}\n\n{}", items.concat())
    }
}

fn date(time: Time) -> String {
    time.utc().format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// A block whose fence is longer than any run of backticks inside it.
struct Fenced<'a>(&'a str);

impl Display for Fenced<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let longest = self.0.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        writeln!(f, "{fence}text\n{}\n{fence}", self.0)
    }
}
