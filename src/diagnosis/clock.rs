//! When a wait has gone on too long.

use std::time::Duration;

use crate::contract::{HangPoint, Kind};
use crate::session::{Allowance, StallLimits};
use crate::util::time::Time;

/// A declared wait is answered a little after its time is up.
const GRACE: Duration = Duration::from_secs(30);

/// The kind whose limits apply to a wait.
pub fn timed_as(point: &HangPoint) -> Kind {
    if point.kind == Kind::Tool && point.clock.may_be_a_command {
        Kind::Command
    } else {
        point.kind
    }
}

/// When a wait has stalled, if it can.
pub fn stalls_at(point: &HangPoint, limits: StallLimits) -> Option<Time> {
    deadline(point, limits.of(timed_as(point)))
}

/// When a wait has used up `allowance`, if it can.
pub fn deadline(point: &HangPoint, allowance: Allowance) -> Option<Time> {
    let quiet_since = point.clock.quiet_since?;
    let usual = quiet_since + allowance.duration();
    let mut deadline = usual;
    if let Allowance::Usual(_) = allowance {
        // A wait that is declared after the usual time is up buys nothing, or endless polls would
        // never stall.
        for (from, length) in point
            .clock
            .declared
            .iter()
            .filter(|(from, _)| *from < usual)
        {
            deadline = deadline.max(*from + *length + GRACE);
        }
    }
    Some(point.clock.pauses.iter().fold(deadline, |deadline, pause| {
        pause.postpone(quiet_since, deadline)
    }))
}
