//! The calls of a session, and their outputs.

use serde_json::{Value, json};

use super::{Era, Rollout};
use crate::dice::Spread;
use crate::text::{Text, fill};

const OUTPUT: Spread = Spread([0, 128, 640, 3000, 7400, 15_800, 38_000, 40_000]);
/// Most failures say little, as a search that finds nothing does.
const FAILURE: Spread = Spread([0, 0, 0, 32, 120, 850, 12_000, 40_000]);
const PATCH: Spread = Spread([150, 400, 700, 1500, 3500, 8000, 20_000, 45_000]);
/// How many commands lie between one and its repeat.
const REPEAT_DISTANCE: Spread = Spread([0, 1, 4, 9, 19, 34, 60, 100]);
/// The milliseconds that a tool takes.
const TOOL_TIME: Spread = Spread([10, 50, 110, 240, 700, 2500, 9000, 20_000]);
const BATCH: Spread = Spread([1, 1, 1, 1, 1, 3, 4, 6]);

// In these commands `@` stands for a word and `%` for a number.
const UNIX_COMMANDS: &[&str] = &[
    "sed -n '1,%p' src/@/@_@.py",
    "nl -ba src/@/@.ts | sed -n '%,900p'",
    "rg -n \"@_@|@\\(|class @\" src tests -g '!*.lock' | head -n %",
    "git diff --stat -- src/@ && git status --short src/@",
    "python -m pytest -q tests/test_@.py -k @ 2>&1 | tail -n %",
    "python - <<'PY'\nimport json\nfrom pathlib import Path\n\
     @ = json.loads(Path(\"@/@.json\").read_text())\n\
     for @ in @[\"@\"]:\n    print(@[\"@\"], len(@.get(\"@\", [])))\nPY",
];
const WINDOWS_COMMANDS: &[&str] = &[
    "Get-Content -LiteralPath 'src\\@\\@_@.ts' -Encoding UTF8 -TotalCount %",
    "$lines = Get-Content 'src\\@\\@.py'; $lines[%..900] -join \"`n\"",
    "rg -n \"@_@|@\\(|class @\" src\\@ tests",
    "Get-ChildItem -Recurse src\\@ -Filter *@* | Select-Object -First % FullName, Length",
    "npm run test -- @/@.test.ts --reporter=verbose",
    "$ErrorActionPreference = 'Stop'\n$@ = Get-Content '@\\@.json' -Raw | ConvertFrom-Json\n\
     foreach ($@ in $@.@) {\n  if ($@.@ -gt %) { Write-Output \"$($@.@): $($@.@)\" }\n}",
];

/// A call that awaits its output.
struct Open {
    id: String,
    work: Work,
}

enum Work {
    Command(String),
    /// A command that outlasts its call, and is polled.
    SlowCommand(String),
    Patch(&'static str),
    Plan,
}

impl Rollout {
    /// Writes the calls of one response, and their outputs.
    pub(super) fn call_tools(&mut self) {
        let batch = match self.dice.below(100) {
            0..18 => vec![self.call_patch()],
            18..20 => vec![self.call_plan()],
            20 if self.era == Era::Marked => vec![self.call_slow_command()],
            _ if self.era == Era::Marked => {
                let size = self.dice.draw(BATCH) + usize::from(self.dice.percent(30));
                (0..size).map(|_| self.call_command()).collect()
            }
            _ => vec![self.call_command()],
        };
        self.stream_end();
        let counts_first = self.era < Era::Cells;
        if counts_first {
            self.token_count();
        }
        for call in batch {
            self.pass(TOOL_TIME);
            match call.work {
                Work::Command(command) => self.answer_command(&call.id, &command),
                Work::SlowCommand(command) => self.answer_slow_command(&call.id, &command),
                Work::Patch(patch) => self.answer_patch(&call.id, patch),
                Work::Plan => self.output("function_call_output", &call.id, "Plan updated".into()),
            }
        }
        if !counts_first {
            self.token_count();
        }
    }

    pub(super) fn leave_a_command_open(&mut self) {
        self.call_command();
    }

    pub(super) fn wait_for_agents(&mut self) {
        self.function_call("wait_agent", &json!({}));
    }

    fn call_id(&mut self) -> String {
        format!("call_{}", Text::Base64.take(24, &mut self.dice))
    }

    fn function_call(&mut self, name: &str, arguments: &Value) -> String {
        let id = self.call_id();
        self.item(json!({
            "type": "function_call", "name": name, "arguments": arguments.to_string(),
            "call_id": id,
        }));
        id
    }

    fn custom_call(&mut self, name: &str, input: &str) -> String {
        let id = self.call_id();
        self.item(json!({
            "type": "custom_tool_call", "status": "completed", "call_id": id, "name": name,
            "input": input,
        }));
        id
    }

    fn output(&mut self, kind: &str, id: &str, output: Value) {
        self.tokens += 400 + output.to_string().len() / 4;
        self.item(json!({"type": kind, "call_id": id, "output": output}));
    }

    fn cell_output(&mut self, id: &str, printed: &str) {
        let parts = [
            "Script completed\nWall time 0.3 seconds\nOutput:\n",
            printed,
        ];
        let parts = parts.map(|text| json!({"type": "input_text", "text": text}));
        self.output("custom_tool_call_output", id, parts.into());
    }

    /// A new command, or now and then an earlier one again.
    fn command(&mut self) -> String {
        let distance = self.dice.draw(REPEAT_DISTANCE);
        let command = if self.dice.percent(9) && distance < self.commands.len() {
            self.commands[self.commands.len() - 1 - distance].clone()
        } else {
            let templates = if self.is_on_windows {
                WINDOWS_COMMANDS
            } else {
                UNIX_COMMANDS
            };
            let parts = 0..self.dice.pick(&[1, 1, 2, 3]);
            let parts = parts.map(|_| fill(self.dice.pick(templates), &mut self.dice));
            parts.collect::<Vec<_>>().join("\n")
        };
        self.commands.push(command.clone());
        command
    }

    /// The tool that runs a command, and its arguments.
    fn command_tool(&self, command: &str) -> (&'static str, Value) {
        let cwd = &self.cwd;
        if self.era == Era::Bare {
            ("shell", json!({"command": ["bash", "-lc", command]}))
        } else if self.uses_shell_command() {
            let arguments = json!({"command": command, "workdir": cwd, "timeout_ms": 120_000});
            ("shell_command", arguments)
        } else {
            let arguments = json!({
                "cmd": command, "workdir": cwd, "yield_time_ms": 30_000,
                "max_output_tokens": 12_000,
            });
            ("exec_command", arguments)
        }
    }

    fn uses_shell_command(&self) -> bool {
        self.era == Era::Unmarked || (self.is_on_windows && self.era != Era::Paginated)
    }

    fn call_command(&mut self) -> Open {
        let command = self.command();
        let (tool, arguments) = self.command_tool(&command);
        let id = if self.era < Era::Cells {
            self.function_call(tool, &arguments)
        } else if self.dice.percent(10) {
            let commands = json!([command, self.command(), self.command()]);
            let source = format!(
                "const commands = {commands};\nconst results = await Promise.all(commands.map(cmd \
                 => tools.{tool}({{cmd, workdir: {:?}}})));\nfor (const r of results) text(r);",
                self.cwd
            );
            self.custom_call("exec", &source)
        } else {
            let source = format!("const r = await tools.{tool}({arguments});\ntext(r);");
            self.custom_call("exec", &source)
        };
        let work = Work::Command(command);
        Open { id, work }
    }

    fn code(&self) -> Text {
        if self.is_on_windows {
            Text::WindowsCode
        } else {
            Text::Code
        }
    }

    fn answer_command(&mut self, id: &str, command: &str) {
        let kind = self
            .dice
            .pick(&[self.code(), self.code(), Text::Listing, Text::Log]);
        let (code, text) = if self.dice.percent(7) {
            (1, self.text(Text::Log, FAILURE))
        } else {
            (0, self.text(kind, OUTPUT))
        };
        if self.era == Era::Paginated {
            self.item_completed(json!({
                "type": "CommandExecution", "id": self.new_id(), "process_id": "75755",
                "command": ["/bin/bash", "-lc", command], "cwd": self.cwd,
                "parsed_cmd": [{"type": "unknown", "cmd": command}],
                "source": "unified_exec_startup",
                "status": if code == 0 { "completed" } else { "failed" },
                "aggregated_output": text, "exit_code": code,
                "duration": {"secs": 0, "nanos": 240_000_000},
            }));
        }
        let tokens = text.len() / 4;
        let printed = if self.era == Era::Bare {
            let metadata = json!({"exit_code": code, "duration_seconds": 0.2});
            json!({"output": text, "metadata": metadata}).to_string()
        } else if self.uses_shell_command() {
            format!("Exit code: {code}\nWall time: 0.2 seconds\nOutput:\n{text}")
        } else if self.era < Era::Cells {
            format!(
                "Chunk ID: 8fd031\nWall time: 0.2412 seconds\nProcess exited with code {code}\n\
                 Original token count: {tokens}\nOutput:\n{text}"
            )
        } else {
            let result = json!({
                "chunk_id": "8fd031", "wall_time_seconds": 0.2412, "exit_code": code,
                "original_token_count": tokens, "output": text,
            });
            result.to_string()
        };
        if self.era < Era::Cells {
            self.output("function_call_output", id, printed.into());
        } else {
            self.cell_output(id, &printed);
        }
    }

    fn call_slow_command(&mut self) -> Open {
        let command = self.command();
        let id = self.function_call("exec_command", &json!({"cmd": command}));
        let work = Work::SlowCommand(command);
        Open { id, work }
    }

    fn answer_slow_command(&mut self, id: &str, command: &str) {
        let process = self.dice.below(90_000);
        let mut id = id.to_owned();
        for _ in 0..=self.dice.below(3) {
            let text = self.text(Text::Log, FAILURE);
            let output = format!(
                "Chunk ID: 8fd031\nWall time: 10.0 seconds\nProcess running with session ID \
                 {process}\nOriginal token count: 9\nOutput:\n{text}"
            );
            self.output("function_call_output", &id, output.into());
            self.begin_response();
            id = self.function_call("write_stdin", &json!({"session_id": process, "chars": ""}));
            self.token_count();
        }
        self.answer_command(&id, command);
    }

    fn call_patch(&mut self) -> Open {
        let patch = self.text(self.code(), PATCH);
        let input = format!("*** Begin Patch\n*** Update File: src/app.ts\n{patch}\n*** End Patch");
        let id = if self.era < Era::Cells {
            self.custom_call("apply_patch", &input)
        } else {
            let literal = json!(input);
            let source = format!("const patch = {literal};\ntext(await tools.apply_patch(patch));");
            self.custom_call("exec", &source)
        };
        let work = Work::Patch(patch);
        Open { id, work }
    }

    fn answer_patch(&mut self, id: &str, patch: &str) {
        let stdout = "Success. Updated the following files:\nM src/app.ts\n";
        let changes = json!({"src/app.ts": {"type": "update", "unified_diff": patch}});
        if self.era == Era::Paginated {
            self.item_completed(json!({
                "type": "FileChange", "id": self.new_id(), "changes": changes,
                "status": "completed", "stdout": stdout, "stderr": "",
            }));
        } else if self.era >= Era::Marked && self.dice.percent(60) {
            self.event(json!({
                "type": "patch_apply_end", "call_id": id, "turn_id": self.turn_id, "stdout": stdout,
                "stderr": "", "success": true, "changes": changes, "status": "completed",
            }));
        }
        if self.era < Era::Cells {
            let output = format!("Exit code: 0\nWall time: 0 seconds\nOutput:\n{stdout}");
            self.output("custom_tool_call_output", id, output.into());
        } else {
            self.cell_output(id, "{}");
        }
    }

    fn call_plan(&mut self) -> Open {
        let steps: Vec<_> = (0..4)
            .map(|_| fill("Move the @ to the @", &mut self.dice))
            .map(|step| json!({"step": step, "status": "pending"}))
            .collect();
        Open {
            id: self.function_call("update_plan", &json!({"plan": steps})),
            work: Work::Plan,
        }
    }
}
