//! What to try. All advice is in the one table below, and none is given where nothing fits.

use super::{Cause, Confidence, HangPoint, Kind, SessionInfo, Setting, Status, Verdict};
use crate::codex::config::{DEFAULT_HOOK_TIMEOUT, Hook};
use crate::rollout::is_confining;
use crate::say;
use crate::util::sentence::{Id, Sentence};
use crate::util::shell;
use crate::util::uuid;

struct Situation<'a> {
    point: &'a HangPoint,
    session: &'a SessionInfo,
    verdict: &'a Verdict,
}

type Advice = fn(&Situation<'_>) -> Option<Sentence>;

/// Gives `$text` where `$condition` holds for the situation.
macro_rules! advise {
    ($($situation:ident if $condition:expr => $text:literal $(, $part:expr)*;)*) => {
        [$(|$situation| $condition.then(|| say!($text $(, $part)*))),*]
    };
}

#[rustfmt::skip]
const ADVICE: &[Advice] = &advise! {
    it if it.in_windows_sandbox() && it.mentions("pytest") =>
        "On Windows, the sandbox can deny pytest its folder under %TEMP%. In a throwaway folder, use \
         `hangpoint run --role builder`.";
    it if it.in_windows_sandbox() && it.is(Kind::Command) && !it.mentions("pytest") =>
        "The Windows sandbox can spend minutes on the permissions under %TEMP% before each command. Point TEMP at a \
         small folder inside the workspace.";
    it if it.suspects_a_hook_without_timeout() =>
        "Give the hook a `timeout` of a few seconds: without one, Codex waits {} for it.", DEFAULT_HOOK_TIMEOUT;
    it if it.is(Kind::Hook) && it.point.hook.as_ref().is_some_and(|hook| hook.timeout().is_some()) =>
        "Run the hook by hand to see what it waits for, and shorten its `timeout`.";
    it if it.is(Kind::Loop) && it.point.hook.is_some() =>
        "Let the Stop hook pass when its input has `stop_hook_active`, or run with `--disable hooks`.";
    it if it.is(Kind::Approval) && it.session.is_headless() =>
        "Nobody can answer an approval in `codex exec`. Pass `-c approval_policy=\"never\"`, as `hangpoint run` does.";
    it if it.is(Kind::Approval) && !it.session.is_headless() =>
        "Answer the request in the client. \
         If the client cannot show one, start the thread with the approval policy `never`.";
    it if it.has(Cause::AwaitsInput) || it.runs(prompts) =>
        "The command may be waiting for input that nobody can give. \
         Pass it its answers, or a flag such as `--yes` or `-m`.";
    it if it.runs(pages) =>
        "The command may be in a pager or an editor. Set PAGER=cat, or pass `--no-pager`.";
    it if it.runs(watches) =>
        "The command watches or follows, and never ends by itself. Ask for a single run, as with `--run` or CI=1.";
    it if it.runs(serves) && !it.backgrounds() =>
        "The command is a server, and never ends by itself. \
         Start it outside Codex, or detached with its output in a file.";
    it if it.has(Cause::PipeHeld) || it.backgrounds() =>
        "A background child can hold the command's output open after the command has ended. \
         Redirect it: `… >log 2>&1 &`.";
    it if it.is(Kind::Loop) && it.is_sandboxed() && it.was_denied() =>
        "The sandbox denies what the command needs. Add the folder with `--add-dir`, or in a throwaway folder use \
         `hangpoint run --role builder`.";
    it if it.is(Kind::Mcp) =>
        "Check the MCP server, and give it a short `tool_timeout_sec` in config.toml.";
    it if it.has(Cause::McpStartup) =>
        "Start the MCP server by hand to see why it does not answer. \
         Lower its `startup_timeout_sec`, or set `enabled = false`.";
    it if it.has(Cause::OpenStdin) =>
        "Close standard input, or give it the null device: `</dev/null`, `<NUL`, or `stdin=subprocess.DEVNULL`.";
    it if it.has(Cause::ProviderUnreachable) =>
        "Check the network, any proxy, and the provider's `base_url`.";
    it if it.has(Cause::StalledStream) =>
        "Lower the provider's `stream_idle_timeout_ms`, so that Codex tries again sooner.";
    it if it.is(Kind::Compaction) =>
        "Start a new session, or lower `model_auto_compact_token_limit` so that there is less to compact.";
    it if it.point.ended.is_none() && it.verdict.changes.iter().any(|change| change.field == Setting::CodexVersion) =>
        "Codex has changed since the last session that completed. \
         `hangpoint check` tests this version without a token.";
    it if it.can_resume() && it.session.is_headless() =>
        "To go on: `codex exec resume {} continue`", Id(it.session.id.as_deref().unwrap_or_default());
    it if it.can_resume() && !it.session.is_headless() =>
        "To go on: `codex resume {}`", Id(it.session.id.as_deref().unwrap_or_default());
};

/// Gives each hang point of the verdict the advice that fits it. Healthy work needs none.
pub fn add(verdict: &mut Verdict) {
    let for_point = |point: &HangPoint| -> Vec<Sentence> {
        let situation = Situation {
            point,
            session: &verdict.session,
            verdict,
        };
        let is_healthy = point.ended.is_none()
            && verdict.status == Status::Running
            && point.cause != Some(Cause::OpenStdin);
        ADVICE
            .iter()
            .filter(|_| !is_healthy)
            .filter_map(|advice| advice(&situation))
            .collect()
    };
    let all: Vec<_> = verdict
        .hang_point
        .iter()
        .chain(&verdict.earlier)
        .map(for_point)
        .collect();
    for (point, advice) in verdict
        .hang_point
        .iter_mut()
        .chain(&mut verdict.earlier)
        .zip(all)
    {
        point.advice = advice;
    }
}

impl Situation<'_> {
    fn is(&self, kind: Kind) -> bool {
        self.point.kind == kind
    }

    fn suspects_a_hook_without_timeout(&self) -> bool {
        let is_unbounded = |hook: &Hook| hook.timeout().is_none();
        let is_the_wait = self.is(Kind::Hook) && self.point.confidence > Confidence::Low;
        is_the_wait && self.point.hook.as_ref().is_none_or(is_unbounded)
            || self
                .point
                .alternatives
                .iter()
                .flat_map(|other| &other.hook)
                .any(is_unbounded)
    }

    fn has(&self, cause: Cause) -> bool {
        self.point.cause == Some(cause)
    }

    fn command(&self) -> &str {
        self.point
            .command
            .as_deref()
            .filter(|_| self.is(Kind::Command) || self.is(Kind::Loop))
            .unwrap_or_default()
    }

    fn mentions(&self, word: &str) -> bool {
        self.command().contains(word)
    }

    fn runs(&self, test: fn(&str, &[&str]) -> bool) -> bool {
        self.is(Kind::Command)
            && shell::commands(self.command())
                .any(|words| test(shell::program_name(words[0]), &words[1..]))
    }

    fn backgrounds(&self) -> bool {
        let is_background = |line: &str| {
            line.trim_end().ends_with(" &") || line.contains(" & ") && !self.session.is_windows()
        };
        let detaches = self.command().lines().any(is_background) && !self.mentions(">");
        self.is(Kind::Command)
            && (detaches || self.mentions("Start-Process") || self.mentions("start /b"))
    }

    fn is_sandboxed(&self) -> bool {
        is_confining(self.session.sandbox.as_deref())
    }

    fn in_windows_sandbox(&self) -> bool {
        self.session.is_windows() && self.is_sandboxed() && !self.command().is_empty()
    }

    fn was_denied(&self) -> bool {
        self.point
            .last_output
            .as_deref()
            .is_some_and(shell::is_denial)
    }

    /// `hangpoint run` prints the command that keeps the role.
    fn can_resume(&self) -> bool {
        let is_over = matches!(
            self.verdict.status,
            Status::Unfinished | Status::Interrupted
        ) && self.verdict.run.is_none();
        is_over
            && self.point.ended.is_none()
            && self.session.id.as_deref().is_some_and(uuid::is_uuid)
    }
}

fn prompts(program: &str, arguments: &[&str]) -> bool {
    let lacks = |flags: &[&str]| {
        !arguments
            .iter()
            .any(|argument| flags.iter().any(|flag| argument.starts_with(flag)))
    };
    match (program, arguments.first().copied().unwrap_or_default()) {
        ("sudo" | "ssh" | "scp", _) => lacks(&["-n", "-o"]),
        ("passwd" | "read" | "Read-Host" | "pause", _) | (_, "login") => true,
        ("git", "commit") => lacks(&["-m", "-am", "-F", "--message", "--no-edit"]),
        ("git", "rebase" | "add") => !lacks(&["-i", "-p", "--continue"]),
        ("npm" | "yarn" | "pnpm", "init" | "create") | ("apt" | "apt-get", "install") => {
            lacks(&["-y", "--yes"])
        }
        ("python" | "python3" | "node" | "psql" | "mysql" | "sqlite3", _) => arguments.is_empty(),
        _ => false,
    }
}

fn pages(program: &str, _: &[&str]) -> bool {
    matches!(
        program,
        "less" | "more" | "man" | "vi" | "vim" | "nano" | "emacs" | "top" | "htop"
    )
}

fn watches(program: &str, arguments: &[&str]) -> bool {
    let has = |words: &[&str]| arguments.iter().any(|argument| words.contains(argument));
    let is_vitest = (program == "vitest" || has(&["vitest"])) && !has(&["run", "--run"]);
    let follows = (matches!(program, "tail" | "journalctl") || has(&["logs"]))
        && has(&["-f", "-F", "--follow"]);
    matches!(program, "watch" | "nodemon")
        || has(&["watch", "--watch", "--watchAll"])
        || is_vitest
        || follows
}

fn serves(program: &str, arguments: &[&str]) -> bool {
    let has = |words: &[&str]| {
        arguments
            .iter()
            .take(3)
            .any(|argument| words.contains(argument))
    };
    match program {
        "uvicorn" | "gunicorn" | "nginx" | "serve" | "http-server" | "redis-server" => true,
        "vite" => !has(&["build"]),
        "flask" => has(&["run"]),
        "npm" | "pnpm" | "yarn" | "bun" | "npx" | "next" => {
            has(&["dev", "start", "serve", "preview"])
        }
        "docker" | "docker-compose" => has(&["up"]) && !arguments.contains(&"-d"),
        _ => has(&["serve", "runserver", "http.server"]),
    }
}
