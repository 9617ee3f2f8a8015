//! Against real Codex versions and a scripted model. `.ci/run` installs them under
//! `HANGPOINT_TEST_CODEXES` and runs these with loopback as the only network.

mod advice;
mod all_sessions;
mod check;
mod guards;
mod hangs;
mod live;
mod models;
mod progress;
mod retries;
mod rig;

use advice::*;
use all_sessions::*;
use check::*;
use guards::*;
use hangs::*;
use live::*;
use progress::*;
use retries::*;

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
            check_passes_a_hook_and_a_server_that_work check_fails_a_hook_that_has_lost_its_trust
            check_names_the_hook_that_fails_or_times_out check_names_a_server_that_is_missing_or_hangs
            a_wrapper_that_lifts_the_sandbox_is_caught no_credential_reaches_the_scripted_model
            a_rule_of_the_system_lets_no_reviewer_write a_reviewer_starts_no_server_of_the_project
            one_of_several_sessions_is_freed unstick_ends_a_stop_hook_and_no_guard
            no_hooks_turns_notify_off a_build_that_logs_to_a_file_is_spared a_build_that_is_piped_to_tail_is_spared
            a_hook_that_prints_is_spared a_reply_that_streams_is_spared a_run_whose_log_is_replaced_is_spared
            a_run_whose_disk_is_full_is_spared  a_retry_line_is_ended
            a_model_that_repeats_a_call_is_ended a_model_that_sleeps_and_looks_is_ended $($more)*);
};
}

macro_rules! retries_on {
    ($module:ident $version:literal) => {
        on!($module $version: hangs_are_overcome a_usage_limit_is_overcome
            a_server_error_and_a_crash_leave_the_events_of_one_turn a_prompt_that_a_hook_held_up_is_sent_again
            a_reviewer_is_still_read_only_after_a_retry an_editor_writes_only_in_its_folder
            an_editors_retry_does_not_trust_the_project);
    };
}

retries_on!(retries_v0_133 "0.133.0");
retries_on!(retries_v0_177 "0.177.4");
hangs_on!(v0_133 "0.133.0":);
all_on!(v0_136 "0.136.0": a_spinner_is_ended a_retry_line_in_a_file_is_ended keep_alives_are_ended_with_doubt
    watch_takes_no_sleep_of_the_machine_for_a_stall);
all_on!(v0_177 "0.177.4": cell_that_awaits_mcp cell_that_notifies check_fails_a_codex_that_ignores_a_pin
    a_build_with_a_hidden_environment_is_spared a_sub_agent_that_keeps_no_log_is_spared
    a_script_that_only_looks_is_ended a_timer_that_only_wakes_is_ended a_hook_stays_the_hook_behind_a_poll
    a_diagnosis_and_watch_see_the_same_progress);
