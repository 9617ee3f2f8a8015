//! The other programs that the benchmark needs, and the isolation that they run in.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use walkdir::WalkDir;

use crate::inputs::{folder, kept};

pub const CODEX_VERSION: &str = "0.177.4";
const CCUSAGE_VERSION: &str = "20.0.24";
/// The variable that is set once the benchmark runs in its own namespaces.
const ISOLATED: &str = "HANGPOINT_BENCH_ISOLATED";

/// Installs the peers, and starts the benchmark anew where loopback is the only network and the
/// process table is its own. It returns only there.
pub fn install_and_isolate() {
    if env::var_os(ISOLATED).is_some() {
        return;
    }
    fs::create_dir_all(folder()).unwrap();
    kept("npm", |path| {
        succeed(
            Command::new("npm")
                .args(["install", "--silent", "--prefix"])
                .arg(path)
                .arg(format!("ccusage@{CCUSAGE_VERSION}"))
                .arg(format!("@openai/codex@{CODEX_VERSION}")),
        )
    });
    let error = Command::new("unshare")
        .args(["--map-root-user", "--net", "--pid", "--fork"])
        .args(["--mount-proc", "--kill-child"])
        .args(["sh", "-c", "ip link set lo up && \"$@\"; exit $?", "bench"])
        .args(env::args())
        .env(ISOLATED, "1")
        .exec();
    panic!("unshare: {error}");
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}

/// ccusage's own binary, without the Node launcher before it.
pub fn ccusage() -> PathBuf {
    let binary = WalkDir::new(folder().join("npm/node_modules/@ccusage"))
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
        .find(|path| path.ends_with("bin/ccusage"))
        .expect("npm has installed no native ccusage");
    fs::set_permissions(&binary, fs::Permissions::from_mode(0o755)).unwrap();
    binary
}

/// The real Codex, with npm's launcher.
pub fn codex() -> PathBuf {
    folder().join("npm/node_modules/.bin/codex")
}

/// Builds the tests' stand-in for Codex.
pub fn stand_in() -> PathBuf {
    let arguments = ["build", "--quiet", "--offline", "--release"];
    succeed(
        Command::new(env!("CARGO"))
            .args(arguments)
            .args(["--example", "codex"]),
    );
    Path::new(env!("CARGO_BIN_EXE_hangpoint")).with_file_name("examples/codex")
}
