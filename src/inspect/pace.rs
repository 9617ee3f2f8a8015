//! Spacing out costly looks.

use std::time::{Duration, Instant};

use crate::util::time::Time;

/// Spaces out a costly look so that it takes a small share of one core.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    next: Instant,
    /// The longest pause, which keeps a deadline from passing unseen.
    longest: Duration,
    shortest: Duration,
}

impl Pace {
    const SHORTEST: Duration = Duration::from_secs(1);
    const PAUSE_PER_COST: u32 = 400;

    pub fn new(longest: Duration) -> Self {
        Self {
            next: Instant::now(),
            longest: longest.clamp(Duration::from_millis(250), Duration::from_secs(30)),
            shortest: Self::SHORTEST,
        }
    }

    /// The pace for one of many things that share that share: it always takes the longest pause.
    pub fn sparse(longest: Duration) -> Self {
        Self {
            shortest: Duration::MAX,
            ..Self::new(longest)
        }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    /// Notes a look that began at `began`. The next comes by `deadline` at the latest.
    pub fn looked(&mut self, began: Instant, deadline: Option<Time>) {
        let pause = (began.elapsed() * Self::PAUSE_PER_COST)
            .max(self.shortest)
            .min(self.longest);
        let until_deadline = deadline
            .map(|deadline| deadline.since(Time::now()))
            .filter(|span| !span.is_zero());
        self.next = Instant::now() + until_deadline.map_or(pause, |span| span.min(pause));
    }

    pub fn hurry(&mut self) {
        self.next = Instant::now();
    }
}
