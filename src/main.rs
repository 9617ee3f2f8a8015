fn main() {
    // Not `ExitCode`, which holds 8 bits: `run` passes on Codex's code, and on Windows that has 32.
    std::process::exit(hangpoint::cli::main());
}
