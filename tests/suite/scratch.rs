//! A scratch folder with a home of its own, and the program run in it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use hangpoint::agents::codex::Codex;
use hangpoint::inspect::Reading;
use hangpoint::session::StallLimits;
use serde_json::Value;

use crate::script::Script;

/// Whatever takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(150);

pub struct Scratch {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub work: PathBuf,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

pub fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

/// The folders of all recordings of Codex.
pub fn recordings() -> Vec<PathBuf> {
    recordings_in(&fixtures())
}

/// The recordings of Claude Code.
pub fn transcripts() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transcripts")
}

pub fn recordings_in(folder: &Path) -> Vec<PathBuf> {
    let mut all: Vec<_> = walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_name() == "expected.json")
        .map(|entry| entry.path().parent().unwrap().to_owned())
        .collect();
    all.sort();
    assert!(all.len() > 90);
    all
}

/// The homes of the hangs that were rebuilt from public reports.
pub fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

/// The rollouts of a home, the root session's first.
pub fn rollouts(home: &Path) -> Vec<PathBuf> {
    hangpoint::inspect::Catalog::of_home(&Codex, home)
        .entries
        .into_iter()
        .map(|entry| entry.path)
        .collect()
}

pub fn recorded(name: &str) -> String {
    fs::read_to_string(&rollouts(&fixtures().join(name).join("home"))[0]).unwrap()
}

pub fn stand_in() -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_hangpoint"))
        .with_file_name("examples")
        .join(format!("codex{}", std::env::consts::EXE_SUFFIX));
    assert!(
        path.exists(),
        "the stand-in is missing: run `cargo test` without `--test`, or `cargo build --examples`"
    );
    path
}

/// What must not depend on how a file is read or saved.
pub fn essence(verdict: &Value) -> Value {
    let point = &verdict["hang_point"];
    serde_json::json!([
        verdict["status"],
        point["kind"],
        point["command"],
        point["tool"],
        point["call_id"],
        point["since"],
        verdict["error"]["summary"]
    ])
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "never happened: {what}");
        sleep(Duration::from_millis(5));
    }
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        let scratch = Self {
            home: root.join("codex"),
            work: root.join("work"),
            root,
            _folder: folder,
        };
        [&scratch.home, &scratch.work, &scratch.root.join("tmp")]
            .into_iter()
            .for_each(|folder| fs::create_dir(folder).unwrap());
        scratch
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in [
            "NO_COLOR",
            "CLICOLOR_FORCE",
            "COLUMNS",
            "CODEX_THREAD_ID",
            "CLAUDE_CONFIG_DIR",
            "OPENAI_API_KEY",
            "CODEX_API_KEY",
        ] {
            command.env_remove(name);
        }
        command.envs([
            ("HOME", &self.root),
            ("USERPROFILE", &self.root),
            ("STAND_IN_NOTES", &self.root),
            ("CODEX_HOME", &self.home),
        ]);
        command
            .env("HANGPOINT_STATE_DIR", self.root.join("state"))
            .env("TMPDIR", self.root.join("tmp"))
            .env("TZ", "UTC")
            // With this, commands are quoted alike on every system.
            .env("SHELL", "/bin/sh");
        command
            .current_dir(&self.work)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn hangpoint(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_hangpoint"));
        command.args(arguments);
        command
    }

    /// Root may read anything, so under root this runs as nobody, from a copy that nobody can reach.
    #[cfg(unix)]
    pub fn unprivileged(&self, arguments: &[&str]) -> Command {
        use std::os::unix::fs::PermissionsExt;
        use std::os::unix::process::CommandExt;

        if !rustix::process::geteuid().is_root() {
            return self.hangpoint(arguments);
        }
        let copy = self.root.join("hangpoint");
        self.program("cp")
            .arg(env!("CARGO_BIN_EXE_hangpoint"))
            .arg(&copy)
            .ran()
            .exits(0);
        fs::set_permissions(&self.root, fs::Permissions::from_mode(0o755)).unwrap();
        let mut command = self.program(copy);
        command.args(arguments).uid(65534).gid(65534);
        command
    }

    pub fn ask(&self, arguments: &[&str]) -> Ran {
        self.hangpoint(arguments).ran()
    }

    pub fn ask_of(&self, arguments: &[&str], path: &Path) -> Ran {
        self.hangpoint(arguments).arg(path).ran()
    }

    /// Asks with this folder as Codex's home.
    pub fn ask_in(&self, home: &Path, arguments: &[&str]) -> Ran {
        self.hangpoint(arguments).env("CODEX_HOME", home).ran()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// The verdict on a session of this home.
    pub fn verdict(&self, script: &Script) -> Value {
        self.ask_of(&["--json"], &script.save(&self.home)).json()
    }

    /// `hangpoint run` on a stand-in that does `steps`, with a result file.
    pub fn run(&self, steps: &str, arguments: &[&str]) -> Command {
        let mut command = self.hangpoint(&["run"]);
        command
            .arg("--codex")
            .arg(stand_in())
            .arg("--result")
            .arg(self.root.join("result.json"));
        command
            .args(if arguments.contains(&"--role") {
                &[][..]
            } else {
                &["--role", "builder"]
            })
            .args(arguments)
            .env("STAND_IN", steps);
        command
    }

    /// A stand-in that hangpoint did not launch, once it has got to its `ready` step.
    pub fn unguarded(&self, steps: &str) -> Running {
        self.unguarded_with(steps, &["exec", "Go."])
    }

    pub fn unguarded_with(&self, steps: &str, arguments: &[&str]) -> Running {
        let _ = fs::remove_file(self.root.join("ready"));
        let mut command = self.program(stand_in());
        let running = command
            .args(arguments)
            .env("STAND_IN", steps)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .start();
        self.await_ready();
        running
    }

    /// The session's id of the stand-in that was ready last.
    pub fn ready_id(&self) -> String {
        let read = || fs::read_to_string(self.root.join("ready")).unwrap();
        eventually("its id is written", || !read().is_empty());
        read()
    }

    pub fn await_ready(&self) {
        eventually("the stand-in is ready", || self.root.join("ready").exists());
    }

    fn note(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.root.join(name)).unwrap()).unwrap()
    }

    pub fn result(&self) -> Value {
        self.note("result.json")
    }

    pub fn launch(&self) -> Value {
        self.note("launch.json")
    }

    pub fn launches(&self) -> Vec<Value> {
        let all = fs::read_to_string(self.root.join("launches.jsonl")).unwrap_or_default();
        all.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn was_launched(&self) -> bool {
        self.root.join("launch.json").exists()
    }

    /// Whether any process of the stand-in's is alive.
    pub fn has_survivors(&self) -> bool {
        File::options()
            .read(true)
            .write(true)
            .open(self.root.join("alive"))
            .unwrap()
            .try_lock()
            .is_err()
    }

    /// The processes that this scratch folder's own commands started, which only they can have inherited.
    pub fn processes(&self) -> Vec<hangpoint::os::Process> {
        let mut all = hangpoint::os::table();
        hangpoint::os::add_details(&mut all);
        all.retain(|process| {
            process
                .variable("STAND_IN_NOTES")
                .is_some_and(|notes| Path::new(notes) == self.root)
        });
        all
    }

    pub fn configure_hook(&self, event: &str, key: &str, command: &str) {
        let hooks = serde_json::json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}});
        self.file("codex/hooks.json", hooks.to_string());
        self.file(
            "codex/config.toml",
            format!("[hooks.state.\"hooks.json:{key}:0:0\"]\ntrusted_hash = \"sha256:0\"\n"),
        );
    }
}

/// The stand-in's helpers end by themselves once the folder is gone.
pub struct Running(pub Child);

impl Running {
    pub fn finish(mut self) -> Ran {
        let read = |stream: Option<Box<dyn std::io::Read + Send>>| {
            std::thread::spawn(move || {
                let mut bytes = Vec::new();
                stream
                    .into_iter()
                    .for_each(|mut stream| _ = stream.read_to_end(&mut bytes));
                bytes
            })
        };
        let stdout = read(self.0.stdout.take().map(|stream| Box::new(stream) as _));
        let stderr = read(self.0.stderr.take().map(|stream| Box::new(stream) as _));
        eventually("the program ends", || {
            self.0.try_wait().unwrap().is_some() && stdout.is_finished() && stderr.is_finished()
        });
        let status = self.0.wait().unwrap();
        #[cfg(unix)]
        let code = status
            .code()
            .or(std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| -signal));
        #[cfg(not(unix))]
        let code = status.code();
        let (bytes, stderr) = (stdout.join().unwrap(), stderr.join().unwrap());
        Ran {
            code: code.unwrap(),
            stdout: String::from_utf8_lossy(&bytes).into(),
            bytes,
            stderr: String::from_utf8_lossy(&stderr).into(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub trait Launch {
    fn start(&mut self) -> Running;

    fn ran(&mut self) -> Ran {
        self.start().finish()
    }

    fn fed(&mut self, input: impl Into<Vec<u8>>) -> Ran;
}

impl Launch for Command {
    fn start(&mut self) -> Running {
        // Wine fails one start in some thousands with ERROR_INTERNAL_ERROR, before the program runs.
        let child = self.spawn().or_else(|error| match error.raw_os_error() {
            Some(1359) => self.spawn(),
            _ => Err(error),
        });
        Running(child.unwrap())
    }

    fn fed(&mut self, input: impl Into<Vec<u8>>) -> Ran {
        let (mut running, input) = (self.stdin(Stdio::piped()).start(), input.into());
        let mut stdin = running.0.stdin.take().unwrap();
        std::thread::spawn(move || stdin.write_all(&input));
        running.finish()
    }
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            code,
            "\n{}\n{}",
            self.stdout.chars().take(3000).collect::<String>(),
            self.stderr
        );
        self
    }

    /// Asserts that stderr holds this text, wherever its lines are broken.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let unwrapped = self
            .stderr
            .replace("hangpoint:", "")
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(
            unwrapped.contains(text),
            "{text:?} is not in:\n{}",
            self.stderr
        );
        self
    }
}

/// Asserts that a value, as JSON text, holds this text.
#[track_caller]
pub fn mentions(value: &Value, text: &str) {
    assert!(
        value.to_string().contains(text),
        "{text:?} is not in {value:#}"
    );
}

/// Asserts a verdict's status and its hang point's kind.
#[track_caller]
pub fn is(verdict: &Value, status: &str, kind: &str) {
    assert_eq!(
        (
            verdict["status"].as_str(),
            verdict["hang_point"]["kind"].as_str().unwrap_or("")
        ),
        (Some(status), kind),
        "{verdict:#}"
    );
}

/// The verdict on a session whose first turn has begun and goes on as `write` says.
pub fn judged(write: impl FnOnce(&mut Script) -> &mut Script) -> Value {
    Scratch::new().verdict(write(Script::at(0).header().turn()))
}

/// The kind and the end of each earlier hang of a verdict.
pub fn earlier(verdict: &Value) -> Vec<(&str, &str)> {
    let points = verdict["earlier"].as_array().unwrap();
    points
        .iter()
        .map(|point| {
            (
                point["kind"].as_str().unwrap(),
                point["ended"].as_str().unwrap(),
            )
        })
        .collect()
}

pub fn reading() -> Reading {
    Reading::new(&Codex, StallLimits::Usual)
}
