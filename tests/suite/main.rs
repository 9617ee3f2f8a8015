//! All tests, in one binary. Each runs the real program in a scratch folder, with the user's own
//! configuration shut out.

mod advice;
mod agreement;
mod all_sessions;
mod bad_input;
mod cases;
mod check;
mod debug_log;
mod docs;
mod finding;
mod generate;
mod hostile;
#[cfg(target_os = "linux")]
#[path = "../support/job.rs"]
mod job;
mod json_view;
mod layers;
mod live;
mod privacy;
mod progress;
mod properties;
#[cfg(target_os = "linux")]
mod real_claude;
#[cfg(target_os = "linux")]
mod real_codex;
#[cfg(windows)]
mod real_windows;
mod recordings;
mod resume;
mod retries;
mod rules;
mod run;
mod run_ending;
mod run_guards;
mod scan;
mod scratch;
#[path = "../support/script.rs"]
mod script;
mod spans;
mod stats;
mod timeline;
mod transcripts;
