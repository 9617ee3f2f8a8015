//! The real Windows build of Codex. `.ci/run` runs this under Wine.

use std::path::PathBuf;
use std::time::Duration;

use hangpoint::agents::codex::exec::scripted_model::{Move, ScriptedModel};

use crate::scratch::{Launch, Scratch, is, stand_in};

#[test]
#[ignore = "needs a real Codex: see .ci/run"]
fn a_command_that_never_returns_is_named_and_its_tree_ended() {
    let scratch = Scratch::new();
    std::fs::copy(stand_in(), scratch.work.join("pytest.exe")).unwrap();
    let script = |request: &hangpoint::agents::codex::exec::scripted_model::Request| match request
        .outputs()
        .len()
    {
        0 => vec![request.run("pytest.exe --as respawner", Duration::from_secs(3600))],
        _ => vec![Move::Stall],
    };
    let [provider, choice] = ScriptedModel::serve(script).unwrap().settings();
    let codex = PathBuf::from(std::env::var_os("HANGPOINT_TEST_CODEX_EXE").expect("see .ci/run"));
    let mut command = scratch.hangpoint(&[
        "run",
        "--role",
        "builder",
        "--result",
        "../result.json",
        "--command-timeout",
        "5s",
        "--timeout",
        "60s",
    ]);
    command
        .arg("--codex")
        .arg(codex)
        .args(["Test \"100%\".", "--", "-c", &provider, "-c", &choice])
        .ran()
        .exits(124);
    let result = scratch.result();
    is(&result, "hung", "command");
    // Windows does not show all that a process writes.
    assert_eq!(
        (
            &result["hang_point"]["confidence"],
            &result["run"]["ended_by"]
        ),
        (&"medium".into(), &"command_timeout".into())
    );
    assert!(!scratch.has_survivors());
}
