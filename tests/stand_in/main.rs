//! A stand-in for Codex. `STAND_IN` lists what it does, as in `turn tree command hang`.
//!
//! With `|` between them, it lists what each of several launches does. The last list holds for the rest.
//! It notes how it was launched in the folder `STAND_IN_NOTES`.

mod descendants;
#[path = "../support/script.rs"]
mod script;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;
use std::{env, process};

use script::Script;
use serde_json::json;

const OPTIONS: &str = "  -c, --config <key=value>
      --disable <FEATURE>
  -i, --image <FILE>...
  -m, --model <MODEL>
  -s, --sandbox <SANDBOX_MODE>
  -C, --cd <DIR>
      --skip-git-repo-check
      --ephemeral
      --ignore-rules
      --json
  -o, --output-last-message <FILE>";

fn setting(name: &str) -> Option<String> {
    env::var(format!("STAND_IN_{name}")).ok()
}

fn notes() -> PathBuf {
    setting("NOTES").unwrap().into()
}

fn version() -> String {
    setting("VERSION").unwrap_or("0.136.0".into())
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--as", part, ..] => descendants::play(part),
        ["app-server", ..] => process::exit(2),
        ["--version"] if version() == "hang" => descendants::play("sleeper"),
        ["--version"] => println!("codex-cli {}", version()),
        ["exec", "--help"] => {
            OPTIONS
                .lines()
                .filter(|line| setting("LACKS").is_none_or(|flag| !line.contains(&flag)))
                .for_each(|line| println!("{line}"));
        }
        _ => Session::new(arguments).play(),
    }
}

struct Session {
    arguments: Vec<String>,
    script: Script,
    file: Option<File>,
    prompt: String,
    steps: String,
}

impl Session {
    fn new(arguments: Vec<String>) -> Self {
        let prompt = if arguments.iter().any(|word| word == "-") {
            io::read_to_string(io::stdin()).unwrap()
        } else {
            String::new()
        };
        let cwd = env::current_dir().unwrap();
        let launch = json!({"arguments": arguments, "prompt": prompt, "cwd": cwd});
        fs::write(notes().join("launch.json"), launch.to_string()).unwrap();
        let all = notes().join("launches.jsonl");
        let before = fs::read_to_string(&all).unwrap_or_default();
        fs::write(all, format!("{before}{launch}\n")).unwrap();
        let lists = env::var("STAND_IN").unwrap();
        let steps = lists
            .split('|')
            .take(before.lines().count() + 1)
            .last()
            .unwrap()
            .to_owned();
        let mut session = Self {
            arguments,
            script: Script::live(),
            file: None,
            prompt,
            steps,
        };
        let sandbox = setting("SANDBOX")
            .or(session.value_of("-s"))
            .unwrap_or("read-only".into());
        session.script.policy(&sandbox, "never").context["cwd"] = json!(cwd);
        session
    }

    fn has(&self, word: &str) -> bool {
        self.arguments.iter().any(|own| own == word)
    }

    fn value_of(&self, option: &str) -> Option<String> {
        self.arguments
            .iter()
            .skip_while(|word| *word != option)
            .nth(1)
            .cloned()
    }

    fn open(script: &Script, path: Option<PathBuf>) -> File {
        let path = path.unwrap_or_else(|| script.path_in(env::var("CODEX_HOME").unwrap().as_ref()));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap()
    }

    fn flush(&mut self) {
        let text = std::mem::take(&mut self.script.text);
        self.file
            .iter_mut()
            .for_each(|file| file.write_all(text.as_bytes()).unwrap());
    }

    fn begin(&mut self) {
        let resumed = self.value_of("resume").map(|id| {
            let home = hangpoint::inspect::Catalog::of_home(
                &hangpoint::agents::codex::Codex,
                env::var("CODEX_HOME").unwrap().as_ref(),
            );
            let path = home.matching(&id)[0].path.clone();
            self.script.id = id;
            path
        });
        match self.has("--json") {
            true => println!(
                "{}",
                json!({"type": "thread.started", "thread_id": self.script.id})
            ),
            false => eprintln!(
                "OpenAI Codex v{}\n--------\nsandbox: {}\nsession id: {}\n--------\nuser\n{}",
                version(),
                self.script.context["sandbox_policy"]["type"]
                    .as_str()
                    .unwrap(),
                self.script.id,
                self.prompt
            ),
        }
        if resumed.is_none() {
            self.script.header_with(
                json!({"cli_version": setting("LOGGED_VERSION").unwrap_or_else(version)}),
            );
        }
        self.file = (!self.has("--ephemeral")).then(|| Self::open(&self.script, resumed));
    }

    fn fail(&mut self, message: &str) {
        self.script
            .event(json!({"type": "task_complete", "error": {"message": message}}));
        self.flush();
        process::exit(1);
    }

    /// Runs a command that sleeps, and logs its output once something has ended it.
    fn await_command(&mut self) {
        self.script.command("codex --as sleeper");
        self.flush();
        let mut child = descendants::spawn("sleeper", Some(&self.script.id));
        let _input = child.stdin.take();
        fs::write(notes().join("ready"), &self.script.id).unwrap();
        child.wait().unwrap();
        self.script.exits(143, "");
    }

    /// A child session that is at work in its own file.
    fn child(&mut self, source: serde_json::Value) -> (Script, File) {
        self.flush();
        sleep(Duration::from_millis(5));
        let mut child = Script::live();
        child.context = self.script.context.clone();
        child
            .header_with(json!({"source": source, "parent_thread_id": self.script.id}))
            .turn();
        let mut file = Self::open(&child, None);
        file.write_all(std::mem::take(&mut child.text).as_bytes())
            .unwrap();
        (child, file)
    }

    fn play(mut self) {
        let _alive = descendants::note_alive();
        let mut held = Vec::new();
        for step in self.steps.clone().split_whitespace() {
            let (step, amount) = step
                .split_once('=')
                .map_or((step, 0), |(step, amount)| (step, amount.parse().unwrap()));
            let thread = self.script.id.clone();
            match step {
                "ago" => _ = self.script.rewind(amount),
                "begin" => self.begin(),
                "lookup" => _ = self.script.call("mcp__tickets__lookup", json!({})),
                "long-poll" => {
                    _ = self.script.call(
                        "write_stdin",
                        json!({"session_id": 7, "chars": "", "yield_time_ms": 7_200_000}),
                    )
                }
                "turn" => {
                    self.begin();
                    self.script.turn();
                }
                "review" => {
                    self.begin();
                    self.script
                        .event(json!({"type": "entered_review_mode"}))
                        .start();
                    held.push(self.child(json!({"subagent": "review"})));
                }
                "answer" | "complete" => {
                    self.script.done();
                    self.flush();
                    if step == "answer" {
                        println!("Done.");
                    }
                }
                "approve" => _ = self.script.say("APPROVED").end(Some("APPROVED")),
                "say" => _ = self.script.say("Done."),
                "context" => {
                    self.begin();
                    self.script.unprompted_turn();
                }
                "fail" => self.fail(&format!("unexpected status {amount}")),
                "limit" => self.fail(&format!(
                    "You've hit your usage limit. Try again in {amount} seconds."
                )),
                "lose-log" => fs::remove_file(
                    self.script
                        .path_in(env::var("CODEX_HOME").unwrap().as_ref()),
                )
                .unwrap(),
                "shown" => eprintln!("exec\nmake deploy in /app\n succeeded in 1ms:"),
                "arrow" => _ = self.script.say("a → b").end(Some("a → b")),
                "batch" => {
                    _ = self
                        .script
                        .command("./next")
                        .exits(0, &format!("batch {amount}\n"))
                }
                "await-command" => self.await_command(),
                "empty" => _ = self.script.end(None),
                "refused" => {
                    _ = self
                        .script
                        .command("dir")
                        .output("`dir` rejected: blocked by policy")
                }
                "call" => {
                    _ = self.script.call(
                        "shell_command",
                        json!({"command": "codex --as sleeper", "timeout_ms": amount}),
                    )
                }
                "command" | "spinner" | "printer" | "daemon" | "reader" => {
                    held_input(descendants::spawn(
                        if step == "command" { "sleeper" } else { step },
                        Some(&thread),
                    ))
                }
                "hook" => {
                    eprintln!("hook: PreToolUse");
                    held_input(descendants::spawn("hook", None));
                }
                "server" => held_input(descendants::spawn("server", None)),
                "background" => _ = self.script.background("codex --as sleeper", 7),
                "tree" => descendants::spawn_tree(&thread),
                #[cfg(unix)]
                "note-interrupt" => {
                    let mut signals = signal_hook::iterator::Signals::new([libc::SIGINT]).unwrap();
                    std::thread::spawn(move || {
                        signals
                            .forever()
                            .for_each(|_| fs::write(notes().join("interrupted"), "").unwrap())
                    });
                }
                "deaf" => descendants::detach("ignorer"),
                "reconnect" => eprintln!("ERROR: Reconnecting... waiting for network"),
                "work" | "polls" | "prints" | "loop" => {
                    for round in 0..amount {
                        match step {
                            "work" => self.script.ran(&format!("make part{round}")),
                            "polls" => self.script.poll(7).still_runs(7, ""),
                            "prints" => self
                                .script
                                .poll(7)
                                .still_runs(7, &format!("test {round}\n")),
                            _ => self.script.command("make").exits(1, "denied\n"),
                        };
                        self.flush();
                        sleep(Duration::from_millis(100));
                    }
                }
                "delegate" => {
                    self.script
                        .call("wait_agent", json!({"timeout_ms": 3_600_000}));
                    let (mut child, mut file) = self
                        .child(json!({"subagent": {"thread_spawn": {"parent_thread_id": thread}}}));
                    for round in 0..amount {
                        file.write_all(
                            std::mem::take(&mut child.ran(&format!("make part{round}")).text)
                                .as_bytes(),
                        )
                        .unwrap();
                        sleep(Duration::from_millis(100));
                    }
                    held.push((child, file));
                }
                "torn" => {
                    let line = std::mem::take(&mut self.script.ran("ls").text);
                    let file = self.file.as_mut().unwrap();
                    file.write_all(&line.as_bytes()[..70]).unwrap();
                    sleep(Duration::from_millis(700));
                    file.write_all(&line.as_bytes()[70..]).unwrap();
                }
                "bytes" => {
                    let bytes: Vec<u8> = (0..=255).cycle().take(amount as usize).collect();
                    io::stdout()
                        .write_all(&bytes)
                        .and_then(|()| io::stdout().flush())
                        .unwrap();
                }
                "ready" => fs::write(notes().join("ready"), &thread).unwrap(),
                "await-go" => (0..1200)
                    .take_while(|_| !notes().join("go").exists())
                    .for_each(|_| sleep(Duration::from_millis(50))),
                "sleep" => sleep(Duration::from_millis(amount)),
                "hang" => descendants::hang(),
                "exit" => process::exit(amount as i32),
                other => panic!("no step {other}"),
            }
            self.flush();
        }
    }
}

/// Keeps a child's standard input open, as Codex does.
fn held_input(child: process::Child) {
    std::mem::forget(child);
}
