//! One remedy for each thing that has cost time, so that it costs less the next time.

use super::{Advisor, Situation};
use crate::contract::{Confidence, HangPoint, Kind, SessionInfo, Status, WaitEnd};
use crate::say;
use crate::util::sentence::Sentence;

impl Advisor {
    /// The first remedy of the table that fits a wait which is over, or else the one for its kind.
    pub fn remedy_for_hang(&self, point: &HangPoint, session: &SessionInfo) -> Sentence {
        let over = HangPoint {
            ended: Some(WaitEnd::Ended),
            ..point.clone()
        };
        let situation = Situation {
            advisor: self,
            session,
            status: Status::Completed,
            point: Some(&over),
        };
        let of_kind = match point.kind {
            Kind::Command => {
                "Tell the model to give it a time limit, or to run a smaller part of it."
            }
            Kind::Model | Kind::Compaction => {
                "Interrupt such a wait sooner. `hangpoint run --retries` does that by itself."
            }
            _ => "`hangpoint watch --all` tells you of such a wait as soon as it has stalled.",
        };
        situation
            .advice()
            .into_iter()
            .next()
            .unwrap_or(say!("{}", of_kind))
    }

    /// The same for a command that took this long in all, and was polled this often.
    pub fn remedy_for_command(
        &self,
        command: &str,
        seconds: f64,
        polls: u64,
        session: &SessionInfo,
    ) -> Sentence {
        let point = HangPoint {
            command: Some(command.to_owned()),
            waited_seconds: Some(seconds),
            polls: Some(polls),
            ended: Some(WaitEnd::Ended),
            ..HangPoint::outside_a_log(Kind::Command, Confidence::High, None)
        };
        let situation = Situation {
            advisor: self,
            session,
            status: Status::Completed,
            point: Some(&point),
        };
        let advice = situation.advice().into_iter().next();
        advice.unwrap_or(say!(
            "Make it faster, or tell the model when a smaller part of it will do."
        ))
    }
}
