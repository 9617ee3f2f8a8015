//! Handing the stdout of several attempts to the caller as that of one.

use std::sync::Arc;

use parking_lot::Mutex;

use super::streams::{Outlet, Sink};
use crate::agents::launch::{Passage, Splicer};

/// No more than this is held back. What goes beyond it is passed on as it is.
const MOST_HELD: usize = 16 << 20;

/// The stdout of a run that may make several attempts.
#[derive(Clone)]
pub struct Relay {
    outlet: Outlet,
    state: Arc<Mutex<Held>>,
}

struct Held {
    splicer: Box<dyn Splicer>,
    /// The lines that count only if no other attempt follows.
    lines: Vec<u8>,
    unfinished_line: Vec<u8>,
}

impl Relay {
    pub fn new(outlet: Outlet, splicer: Box<dyn Splicer>) -> Self {
        let held = Held {
            splicer,
            lines: Vec::new(),
            unfinished_line: Vec::new(),
        };
        Self {
            outlet,
            state: Arc::new(Mutex::new(held)),
        }
    }

    /// Drops what the attempt that has ended held back, as another follows.
    pub fn begin_next(&self) {
        let mut held = self.state.lock();
        held.lines.clear();
        held.unfinished_line.clear();
        self.outlet.pass(&held.splicer.seam());
    }

    /// Hands over what was held back, as no attempt follows.
    pub fn release(&self) {
        self.state.lock().release(&self.outlet);
    }
}

impl Held {
    fn release(&mut self, outlet: &Outlet) {
        outlet.pass(&std::mem::take(&mut self.lines));
        outlet.pass(&std::mem::take(&mut self.unfinished_line));
    }
}

impl Sink for Relay {
    fn pass(&self, chunk: &[u8]) {
        let held = &mut *self.state.lock();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            held.unfinished_line.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                continue;
            }
            match held.splicer.pass(std::mem::take(&mut held.unfinished_line)) {
                Passage::Now(line) => {
                    held.release(&self.outlet);
                    self.outlet.pass(&line);
                }
                Passage::UnlessRetried(line) => held.lines.extend(line),
                Passage::Outcome(line) => held.lines = line,
                Passage::Never => {}
            }
        }
        if held.lines.len() + held.unfinished_line.len() > MOST_HELD {
            held.release(&self.outlet);
        }
    }

    fn queued(&self) -> usize {
        self.outlet.queued()
    }
}
