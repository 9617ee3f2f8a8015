//! A real Codex in a scratch home, with a scripted model.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use hangpoint::agents::codex::exec::scripted_model::{Move, Request, ScriptedModel};
use serde_json::{Value, json};

use crate::scratch::{Launch, Scratch, eventually, is, rollouts};

pub const TESTS: &str = "./run-tests.sh --all";
pub const HOUR: Duration = Duration::from_secs(3600);

fn installed(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HANGPOINT_TEST_CODEXES").expect("see .ci/run")).join(path)
}

pub struct Rig {
    pub scratch: Scratch,
    pub codex: PathBuf,
    pub top: String,
    pub tables: String,
    /// Shell commands that mount what only this rig's `run` and `check` see.
    pub mounts: String,
}

impl Rig {
    pub fn new(version: &str) -> Self {
        let rig = Self {
            scratch: Scratch::new(),
            codex: installed(version).join("node_modules/.bin/codex"),
            top: String::new(),
            tables: String::new(),
            mounts: String::new(),
        };
        rig.script(
            "run-tests.sh",
            "echo collecting 41 tests; trap '' TERM INT; setsid sleep 600 >/dev/null 2>&1 & sleep 600",
        );
        rig
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.scratch.work.join(name);
        // Written by a child, since a file that this process holds open while it forks cannot be run.
        self.scratch
            .program("sh")
            .args(["-c", "cat > \"$0\" && chmod +x \"$0\""])
            .arg(&path)
            .fed(format!("#!/bin/sh\n{body}\n"))
            .exits(0);
        path
    }

    pub fn provider(&self, url: &str) {
        let config = format!(
            "model_provider = \"scripted\"\ncheck_for_update_on_startup = false\n{}[analytics]\nenabled = false\n\
             [model_providers.scripted]\nname = \"scripted\"\nbase_url = \"{url}\"\nwire_api = \"responses\"\n{}",
            self.top, self.tables
        );
        self.scratch.file("codex/config.toml", config);
    }

    /// `script` is given the request and how many outputs it holds.
    pub fn serve(
        &self,
        script: impl Fn(&Request<'_>, usize) -> Vec<Move> + Send + Sync + 'static,
    ) -> &Self {
        self.provider(
            &ScriptedModel::serve(move |request| script(request, request.outputs().len()))
                .unwrap()
                .url,
        );
        self
    }

    pub fn runs(&self, command: &'static str) -> &Self {
        self.serve(move |request, done| {
            vec![if done == 0 {
                request.run(command, HOUR)
            } else {
                Move::answer("Done.")
            }]
        })
    }

    pub fn app_server(&self) -> impl FnMut(&str, Value) -> Value + use<> {
        // Its standard input closes with this closure, and it then exits.
        let mut server = self
            .scratch
            .program(&self.codex)
            .arg("app-server")
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .start();
        let (mut stdin, mut lines) = (
            server.0.stdin.take().unwrap(),
            BufReader::new(server.0.stdout.take().unwrap()).lines(),
        );
        let mut ask = move |method: &str, params: Value| {
            let _keep = &server;
            writeln!(
                stdin,
                "{}",
                json!({"id": method, "method": method, "params": params})
            )
            .unwrap();
            let mut messages = lines
                .by_ref()
                .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
            messages.find(|message| message["id"] == method).unwrap()["result"].clone()
        };
        ask(
            "initialize",
            json!({"clientInfo": {"name": "bridge", "version": "1"}}),
        );
        ask
    }

    /// A hook that never returns, trusted as its owner would.
    pub fn hook(self, event: &str) -> Self {
        self.hook_that(event, "sleep 600")
    }

    pub fn hook_that(self, event: &str, body: &str) -> Self {
        let command = self.script("notify-team.sh", body);
        self.hooks(event, &[json!({"type": "command", "command": command})])
    }

    pub fn hooks(mut self, event: &str, handlers: &[Value]) -> Self {
        self.script("run-tests.sh", "echo 41 passed");
        self.scratch.file(
            "codex/hooks.json",
            json!({"hooks": {event: [{"hooks": handlers}]}}).to_string(),
        );
        self.provider("http://127.0.0.1:9/v1");
        let listed = self.app_server()("hooks/list", json!({"cwds": [self.scratch.work]}));
        eventually("the app server is gone", || {
            self.scratch.processes().is_empty()
        });
        for hook in listed["data"][0]["hooks"].as_array().unwrap() {
            self.tables += &format!(
                "[hooks.state.{}]\ntrusted_hash = {}\n",
                hook["key"], hook["currentHash"]
            );
        }
        self
    }

    /// Puts a file into an `/etc/codex` of this rig's own.
    pub fn in_the_systems_layer(mut self, name: &str, content: &str) -> Self {
        self.scratch.file(&format!("system/codex/{name}"), content);
        let layer = self.scratch.root.join("system");
        self.mounts = format!(
            "mount -t overlay etc -o lowerdir={}:/etc /etc",
            layer.display()
        );
        self
    }

    /// A server that never answers one method.
    pub fn mcp(self, blocks_on: &str) -> Self {
        self.slow_mcp(blocks_on, 600)
    }

    pub fn slow_mcp(mut self, slow_method: &str, seconds: u64) -> Self {
        let start = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tickets", "version": "1"},
        });
        let schema = json!({"type": "object", "properties": {}});
        let tools = json!({"tools": [{"name": "lookup", "annotations": {"readOnlyHint": true}, "inputSchema": schema}]});
        let server = self.scratch.file(
            "tickets.js",
            format!(
                "require('readline').createInterface({{input: process.stdin}}).on('line', line => {{
               const {{id, method}} = JSON.parse(line);
                   const results = {{initialize: {start}, 'tools/list': {tools}, 'tools/call': {{content: []}}}};
                   const result = results[method] ?? {{}};
                   const answer = () => console.log(JSON.stringify({{jsonrpc: '2.0', id, result}}));
               if (id !== undefined) setTimeout(answer, method === '{slow_method}' ? {seconds}000 : 0);
}}); setTimeout(() => {{}}, 600000);"
            ),
        );
        self.tables += &format!(
            "[mcp_servers.tickets]\ncommand = \"node\"\nargs = [{server:?}]\n\
             startup_timeout_sec = 3600\ntool_timeout_sec = 3600\nrequired = true\n"
        );
        self
    }

    fn hangpoint(&self, arguments: &[&str]) -> Command {
        if self.mounts.is_empty() {
            return self.scratch.hangpoint(arguments);
        }
        let mut command = self.scratch.program("unshare");
        let script = format!("{} && exec \"$0\" \"$@\"", self.mounts);
        command
            .args([
                "--mount",
                "sh",
                "-c",
                &script,
                env!("CARGO_BIN_EXE_hangpoint"),
            ])
            .args(arguments);
        command
    }

    pub fn run(&self, role: &str, arguments: &[&str]) -> Command {
        let mut command = self.hangpoint(&[
            "run",
            "--role",
            role,
            "--result",
            "../result.json",
            "--codex",
        ]);
        command.arg(&self.codex).args(arguments);
        command
    }

    /// Asserts that a run ends in 124, hung in this kind, and leaves nothing. Returns the hang point.
    #[track_caller]
    pub fn hangs_in(&self, kind: &str, more: &[&str]) -> Value {
        self.run(
            "builder",
            &["--timeout", "12s", "--stall", "2s", "Make the tests pass."],
        )
        .args(more)
        .ran()
        .exits(124);
        let result = self.scratch.result();
        is(&result, "hung", kind);
        assert_eq!(
            self.scratch
                .processes()
                .iter()
                .map(|process| process.command_line())
                .collect::<Vec<_>>(),
            [""; 0]
        );
        result["hang_point"].clone()
    }

    /// Asserts the same of a Codex that hangpoint did not launch, and that it is left unharmed.
    #[track_caller]
    pub fn is_seen_hanging_in(&self, kind: &str) {
        // A run of its own with no limit only keeps the test from leaving processes behind.
        let mut codex = self
            .run("builder", &["Make the tests pass."])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .env("HANGPOINT_STATE_DIR", self.scratch.root.join("elsewhere"))
            .start();
        eventually("a rollout", || !rollouts(&self.scratch.home).is_empty());
        let watched = self
            .scratch
            .ask(&["watch", "--json", "--stall", "4s"])
            .exits(1)
            .json_lines();
        is(watched.last().unwrap(), "hung", kind);
        is(
            &self
                .scratch
                .ask(&["--json", "--stall", "2s"])
                .exits(1)
                .json(),
            "hung",
            kind,
        );
        is(
            &self.scratch.ask(&["--json"]).exits(0).json(),
            "running",
            kind,
        );
        assert!(codex.0.try_wait().unwrap().is_none());
        drop(codex);
        eventually("the tree is gone", || self.scratch.processes().is_empty());
    }

    pub fn check(&self, arguments: &[&str]) -> Command {
        let mut command = self.hangpoint(&["check", "--json", "--codex"]);
        command.arg(&self.codex).args(arguments);
        command
    }
}
