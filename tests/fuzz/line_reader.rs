//! Any bytes give a verdict or an error, and what is made of them can be printed.
#![no_main]

use std::time::Duration;

use hangpoint::old_diagnosis::{Evidence, Patience, Writer, diagnose};
use hangpoint::inspect::{Observer, Reading, load_stream};
use hangpoint::output::{markdown::Markdown, report::Report, text};
use hangpoint::rollout::{Record, skeleton::Skeleton};
use hangpoint::old_session::Session;
use hangpoint::old_session::trace::{Tracer, Turns};
use hangpoint::util::time::Time;

struct Both(Skeleton, Tracer);

impl Observer for Both {
    fn observe(&mut self, record: &Record<'_>, session: &Session) {
        let draft = self.0.draft(record);
        serde_json::from_str::<serde_json::Value>(&self.0.finish(draft)).unwrap();
        self.1.observe(record, session);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let patience = Patience(Some(Duration::from_millis(200)));
    let reading = Reading::new(patience);
    let Ok(log) = load_stream(
        bytes,
        reading,
        &mut Both(Skeleton::default(), Tracer::new(Turns::All)),
    ) else {
        return;
    };
    for writer in [Writer::Gone, Writer::Alive(None)] {
        let verdict = diagnose(&log, &Evidence::new(Time::now(), patience, writer));
        assert!(
            !text::render(&verdict, 80)
                .to_string()
                .contains(['\r', '\x07'])
        );
        assert!(
            Markdown(&Report::new(&verdict, None, false))
                .to_string()
                .len()
                < 65_536
        );
    }
});
