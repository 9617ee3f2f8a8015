//! What an agent says of itself outside its log, where the log leaves open whether it still waits.

use crate::util::time::Time;

/// A state, and when the agent entered it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Presence {
    pub state: Busy,
    pub since: Time,
}

/// What keeps an agent from being idle, if anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Busy {
    /// It waits for the next prompt.
    Idle,
    WithATurn,
    /// Its turn is over, and it stays for any work that runs in the background.
    WithLeftovers,
    /// It waits for a person.
    Asking,
}
