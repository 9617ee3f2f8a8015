//! Commands that are known to wait for ever, told by their program and its arguments.

use crate::model::Platform;

fn has_any(arguments: &[&str], words: &[&str]) -> bool {
    arguments.iter().any(|argument| words.contains(argument))
}

/// Whether a command may ask for input.
pub fn prompts(program: &str, arguments: &[&str]) -> bool {
    let has_flag = |flags: &[&str]| {
        arguments
            .iter()
            .any(|argument| flags.iter().any(|flag| argument.starts_with(flag)))
    };
    match (program, arguments.first().copied().unwrap_or_default()) {
        ("sudo" | "ssh" | "scp", _) => !has_flag(&["-n", "-o"]),
        ("passwd" | "read" | "Read-Host" | "pause", _) | (_, "login") => true,
        ("git", "commit") => !has_flag(&["-m", "-am", "-F", "--message", "--no-edit"]),
        ("git", "rebase" | "add") => has_flag(&["-i", "-p", "--continue"]),
        ("npm" | "yarn" | "pnpm", "init" | "create") | ("apt" | "apt-get", "install") => {
            !has_flag(&["-y", "--yes"])
        }
        ("python" | "python3" | "node" | "psql" | "mysql" | "sqlite3", _) => arguments.is_empty(),
        _ => false,
    }
}

/// Whether a command takes over the terminal.
pub fn pages(program: &str, _: &[&str]) -> bool {
    matches!(
        program,
        "less" | "more" | "man" | "vi" | "vim" | "nano" | "emacs" | "top" | "htop"
    )
}

/// Whether a command watches files or follows a log.
pub fn watches(program: &str, arguments: &[&str]) -> bool {
    let has = |words: &[&str]| has_any(arguments, words);
    let is_vitest = (program == "vitest" || has(&["vitest"])) && !has(&["run", "--run"]);
    let reads_a_log = matches!(program, "tail" | "journalctl") || has(&["logs"]);
    matches!(program, "watch" | "nodemon")
        || has(&["watch", "--watch", "--watchAll"])
        || is_vitest
        || (reads_a_log && has(&["-f", "-F", "--follow"]))
}

/// Whether a command is a server.
pub fn serves(program: &str, arguments: &[&str]) -> bool {
    let begins_with = |words: &[&str]| has_any(&arguments[..arguments.len().min(3)], words);
    match program {
        "uvicorn" | "gunicorn" | "nginx" | "serve" | "http-server" | "redis-server" => true,
        "vite" => !begins_with(&["build"]),
        "flask" => begins_with(&["run"]),
        "npm" | "pnpm" | "yarn" | "bun" | "npx" | "next" => {
            begins_with(&["dev", "start", "serve", "preview"])
        }
        "docker" | "docker-compose" => begins_with(&["up"]) && !arguments.contains(&"-d"),
        _ => begins_with(&["serve", "runserver", "http.server"]),
    }
}

/// Whether a script starts a child in the background that keeps the script's output.
pub fn leaves_a_child(script: &str, platform: Option<Platform>) -> bool {
    // To cmd, `&` only separates two commands.
    let is_background = |line: &str| {
        line.trim_end().ends_with(" &")
            || (line.contains(" & ") && platform != Some(Platform::Windows))
    };
    (script.lines().any(is_background) && !script.contains('>'))
        || script.contains("Start-Process")
        || script.contains("start /b")
}
