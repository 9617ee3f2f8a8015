//! Any bytes give a verdict or an error, and what is made of them can be printed.
#![no_main]

use std::time::Duration;

use hangpoint::agents::codex::Codex;
use hangpoint::agents::{Agent, SkeletonWriter};
use hangpoint::diagnosis::{Evidence, Writer, diagnose};
use hangpoint::inspect::{Observer, Reading, load_stream};
use hangpoint::model::Record;
use hangpoint::output::{markdown::Markdown, text};
use hangpoint::privacy::report::{Commands, Report};
use hangpoint::session::{Session, StallLimits};
use hangpoint::util::time::Time;

struct ValidSkeleton(Box<dyn SkeletonWriter>);

impl Observer for ValidSkeleton {
    fn observe(&mut self, record: &Record<'_>, _: &Session) {
        serde_json::from_str::<serde_json::Value>(&self.0.line(record)).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let reading = Reading::new(&Codex, StallLimits::Firm(Duration::from_millis(200)));
    let Ok(log) = load_stream(bytes, reading, &mut ValidSkeleton(Codex.skeleton_writer())) else {
        return;
    };
    for writer in [Writer::Gone, Writer::Alive(None)] {
        let verdict = diagnose(&log, &Evidence::new(&Codex, Time::now(), writer));
        assert!(
            !text::render(&verdict, 80)
                .to_string()
                .contains(['\r', '\x07'])
        );
        assert!(
            Markdown(&Report::new(&verdict, &[], None, Commands::Shapes))
                .to_string()
                .len()
                < 65_536
        );
    }
});
