//! `cargo bench [-- GROUP…]`: every command through the binary, beside its peers. It prints the
//! tables of `docs/performance.md`, and keeps its inputs under `target/tmp`.
//!
//! To measure something new, write a function in `groups.rs` and name it in `GROUPS` there.

#[cfg(target_os = "linux")]
mod dice;
#[cfg(target_os = "linux")]
mod groups;
#[cfg(target_os = "linux")]
mod guard;
#[cfg(target_os = "linux")]
mod inputs;
#[cfg(target_os = "linux")]
#[path = "../support/job.rs"]
mod job;
#[cfg(target_os = "linux")]
mod measure;
#[cfg(target_os = "linux")]
mod peers;
#[cfg(target_os = "linux")]
mod rollout;
#[cfg(target_os = "linux")]
#[path = "../support/script.rs"]
mod script;
#[cfg(target_os = "linux")]
mod soak;
#[cfg(target_os = "linux")]
mod text;
#[cfg(target_os = "linux")]
mod transcript;

fn main() {
    #[cfg(target_os = "linux")]
    groups::run();
    #[cfg(not(target_os = "linux"))]
    eprintln!("The benchmark runs on Linux.");
}
