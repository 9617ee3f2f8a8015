//! Which signs of life outside the log are progress.

use std::time::Duration;

use super::text::SeenLines;
use crate::os::{Connection, Written};

/// A runtime wakes its own event loop by writing this many bytes.
const WAKE_UP: u64 = 8;
/// A reply that streams a word a second brings 100 bytes a second. Keep-alives bring fewer than this.
const SLOWEST_REPLY: f64 = 60.0;
/// Acknowledgements and pongs are smaller than this, and a new request is larger.
const SMALLEST_REQUEST: u64 = 1000;

/// Whether a process has itself written something between two looks, and has not merely woken up.
pub fn has_written(before: Written, now: Written) -> bool {
    let bytes = now.own.saturating_sub(before.own);
    bytes > 0 && bytes != WAKE_UP * now.own_calls.saturating_sub(before.own_calls)
}

/// Whether a reply has been arriving on a connection between two looks. The answer to a request
/// that was sent again is none.
pub fn is_reply(before: Connection, now: Connection, elapsed: Duration) -> bool {
    let received = now.received.saturating_sub(before.received);
    received as f64 > SLOWEST_REPLY * elapsed.as_secs_f64().max(1.0)
        && now.sent.saturating_sub(before.sent) < SMALLEST_REQUEST
}

/// What has been seen of one file that a command writes.
#[derive(Debug, Default)]
pub struct SeenContent(SeenLines);

impl SeenContent {
    /// Takes in the end of a file that was not seen before, and returns whether its last write was
    /// progress.
    pub fn note_end(&mut self, end: &[u8]) -> bool {
        let last_line = memchr::memrchr(b'\n', end.trim_ascii_end()).map_or(0, |index| index + 1);
        self.note(&end[..last_line]);
        self.note(&end[last_line..])
    }

    /// Takes in what was written, and returns whether it is progress. Bytes that are no text are.
    pub fn note(&mut self, written: &[u8]) -> bool {
        written.contains(&0) || self.0.note(&String::from_utf8_lossy(written))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timer_that_wakes_its_event_loop_has_written_nothing() {
        let after = |own, own_calls| {
            has_written(
                Written::default(),
                Written {
                    own,
                    own_calls,
                    ..Written::default()
                },
            )
        };
        assert_eq!(
            [after(0, 0), after(80, 10), after(17, 1)],
            [false, false, true]
        );
    }

    #[test]
    fn keep_alives_and_retries_are_no_reply() {
        let traffic = |sent, received| Connection {
            id: 1,
            sent,
            received,
            silent_for: Duration::ZERO,
        };
        let in_ten_seconds = |sent, received| {
            is_reply(
                traffic(0, 0),
                traffic(sent, received),
                Duration::from_secs(10),
            )
        };
        assert!(in_ten_seconds(40, 1000));
        assert!(!in_ten_seconds(0, 400) && !in_ten_seconds(50_000, 5000));
    }

    #[test]
    fn the_same_line_again_is_no_progress_in_a_file_either() {
        assert!(SeenContent::default().note_end(b"unit 1\nunit 2\n"));
        let mut seen = SeenContent::default();
        assert!(
            !seen.note_end(b"09:00:01 waiting\n09:00:02 waiting\n")
                && !seen.note(b"09:00:03 waiting\n")
        );
        assert!(seen.note(b"connected\n") && seen.note(b"\0\0"));
    }
}
