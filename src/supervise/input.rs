//! The caller's standard input, which is never lost and never hangs the run.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use parking_lot::Mutex;

use crate::os::Waker;

/// A pipe that is open and silent this long is taken for one that its owner forgot to close.
pub const SILENCE: Duration = Duration::from_secs(3);
/// Codex itself refuses a prompt of more than about a million characters.
const LONGEST: usize = 16 << 20;

/// What the user said about standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdin {
    /// It is the prompt if there is no other, and else passed on if it brings data soon.
    Auto,
    /// It is waited for.
    Wait,
}

#[derive(Default)]
struct Received {
    bytes: Vec<u8>,
    end: Option<io::Result<()>>,
}

pub struct Input {
    prompt: Option<String>,
    /// `None` if standard input is not read at all.
    received: Option<Arc<Mutex<Received>>>,
    gives_up_at: Option<Instant>,
}

pub enum Readiness {
    Reading,
    Complete,
    /// Open, and silent for [`SILENCE`].
    Silent,
}

impl Input {
    /// Begins to read, so that the wait overlaps with asking Codex its version.
    pub fn begin(mode: Stdin, prompt: Option<String>, waker: Waker) -> Self {
        let is_read =
            mode == Stdin::Wait || !io::stdin().is_terminal() || prompt.as_deref() == Some("-");
        let received = is_read.then(|| {
            let received = Arc::new(Mutex::new(Received::default()));
            let shared = received.clone();
            std::thread::spawn(move || {
                let end = read_into(&shared, &waker);
                shared.lock().end = Some(end);
                waker.wake();
            });
            received
        });
        let gives_up_at = (mode == Stdin::Auto
            && prompt.as_deref().is_some_and(|prompt| prompt != "-"))
        .then(|| Instant::now() + SILENCE);
        Self {
            prompt: prompt.filter(|prompt| prompt != "-"),
            received,
            gives_up_at,
        }
    }

    /// For a run that takes no input, which stays in the pipe for whoever reads it next.
    pub fn none() -> Self {
        Self {
            prompt: None,
            received: None,
            gives_up_at: None,
        }
    }

    pub fn readiness(&self) -> Readiness {
        let Some(received) = self.received.as_ref().map(|received| received.lock()) else {
            return Readiness::Complete;
        };
        match received.end {
            Some(_) => Readiness::Complete,
            None if received.bytes.is_empty()
                && self.gives_up_at.is_some_and(|time| Instant::now() >= time) =>
            {
                Readiness::Silent
            }
            None => Readiness::Reading,
        }
    }

    /// The prompt as Codex would put it together from an argument and piped input.
    pub fn take(&mut self) -> Result<Option<Vec<u8>>> {
        let mut piped = Vec::new();
        if let Some(mut received) = self.received.as_ref().map(|received| received.lock()) {
            // What comes in between is late, and must not be passed on in part.
            match received.end.take() {
                Some(Err(error)) if self.prompt.is_none() || !received.bytes.is_empty() => {
                    bail!("cannot read standard input: {error}")
                }
                Some(_) => DecodeReaderBytesBuilder::new()
                    .strip_bom(true)
                    .utf8_passthru(true)
                    .build(&std::mem::take(&mut received.bytes)[..])
                    .read_to_end(&mut piped)?,
                None => 0,
            };
        }
        ensure!(
            str::from_utf8(&piped).is_ok(),
            "standard input is not UTF-8 or UTF-16 text, and Codex takes no other"
        );
        Ok(match (self.prompt.take(), piped.trim_ascii().is_empty()) {
            (None, true) => None,
            (None, false) => Some(piped),
            (Some(prompt), true) => Some(prompt.into_bytes()),
            (Some(prompt), false) => {
                let newline: &[u8] = if piped.ends_with(b"\n") { b"" } else { b"\n" };
                Some(
                    [
                        prompt.as_bytes(),
                        b"\n\n<stdin>\n",
                        &piped,
                        newline,
                        b"</stdin>",
                    ]
                    .concat(),
                )
            }
        })
    }

    /// Whether data has come since [`Self::take`].
    pub fn is_late(&self) -> bool {
        self.received
            .as_ref()
            .is_some_and(|received| !received.lock().bytes.trim_ascii().is_empty())
    }
}

fn read_into(received: &Mutex<Received>, waker: &Waker) -> io::Result<()> {
    super::streams::for_each_chunk(io::stdin(), |chunk| {
        let mut received = received.lock();
        if received.bytes.len() + chunk.len() > LONGEST {
            return Err(io::Error::other(format!(
                "it is longer than the limit of {} MiB",
                LONGEST >> 20
            )));
        }
        received.bytes.extend_from_slice(chunk);
        waker.wake();
        Ok(())
    })
}
