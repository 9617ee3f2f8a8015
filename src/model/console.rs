//! What a headless agent has said on its standard streams, and never writes to its log.

use super::{HookEvent, Settings};
use crate::util::time::Time;

/// The state of a run, as far as the agent's own output shows it.
#[derive(Clone, Debug, Default)]
pub struct Console {
    pub session_id: Option<String>,
    /// The settings that it has announced, which are all there is to go by without a log.
    pub announced: Settings,
    /// The last hook that failed or ran into its timeout.
    pub failed_hook: Option<HookEvent>,
    /// The event of a hook that has started and not ended.
    pub hook: Option<HookEvent>,
    /// How many commands have started and not ended.
    pub commands: u64,
    /// How many notices of reconnecting have come since anything else was said.
    pub reconnects: u64,
    /// When it last said anything but such a notice.
    pub last_activity: Option<Time>,
    /// Whether it has said anything that only a turn under way says.
    pub has_worked: bool,
    pub turn_ended: bool,
    /// The answer, as it reached stdout.
    pub last_message: Option<String>,
    pub last_error: Option<String>,
}
