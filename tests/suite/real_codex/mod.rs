//! Against real Codex versions and a scripted model. `.ci/run` installs them under
//! `HANGPOINT_TEST_CODEXES` and runs these with loopback as the only network.

mod advice;
mod guards;
mod hangs;
mod live;
mod rig;

use advice::*;
use guards::*;
use hangs::*;
use live::*;

macro_rules! on {
    ($module:ident $version:literal: $($test:ident)*) => {
        mod $module {
            $(#[test]
            #[ignore = "needs a real Codex: see .ci/run"]
            fn $test() {
                super::$test($version);
            })*
        }
    };
}

macro_rules! hangs_on {
    ($module:ident $version:literal: $($more:ident)*) => {
        on!($module $version: session_start_hook pre_tool_hook pre_tool_hook_under_json post_tool_hook stop_hook command
            shell_command first_of_parallel_commands polled_command model_before_any_call
            model_after_a_tool model_after_a_call
            unreachable_provider mcp_call mcp_startup roles_hold_through_resume_and_review
            every_flag_and_key_of_the_advice_is_accepted the_resume_line_keeps_the_sandbox_and_the_folder $($more)*);
    };
}

macro_rules! all_on {
    ($module:ident $version:literal: $($more:ident)*) => {
        hangs_on!($module $version: live_pre_tool_hook live_post_tool_hook live_command live_model live_open_stdin
            live_approval_and_retries_of_one_server check_passes_and_leaves_nothing check_fails_a_blocking_hook
            a_wrapper_that_lifts_the_sandbox_is_caught no_credential_reaches_the_scripted_model $($more)*);
    };
}

hangs_on!(v0_133 "0.133.0":);
all_on!(v0_136 "0.136.0":);
all_on!(v0_177 "0.177.4": cell_that_awaits_mcp cell_that_notifies check_fails_a_codex_that_ignores_a_pin);
