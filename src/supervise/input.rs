//! The caller's standard input, which is waited for and never lost.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use parking_lot::Mutex;

use crate::os::Waker;

/// Codex itself refuses a prompt of more than about a million characters.
const LONGEST: usize = 16 << 20;

/// What the user has said about standard input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdin {
    /// It is read unless it is a terminal.
    Auto,
    Always,
    Never,
}

/// A prompt, and the input that is being read to go with it.
#[derive(Default)]
pub struct Input {
    prompt: Option<String>,
    /// `None` if standard input is not read, and so stays for whoever reads it next.
    received: Option<Arc<Mutex<Received>>>,
}

#[derive(Default)]
struct Received {
    bytes: Vec<u8>,
    end: Option<io::Result<()>>,
}

/// How far the input has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// It is open, and nothing has come.
    Silent,
    Reading,
    Complete,
}

impl Input {
    /// Begins to read, so that the wait overlaps with asking the agent its version.
    pub fn begin(mode: Stdin, prompt: Option<String>, waker: Waker) -> Self {
        let is_read = match mode {
            Stdin::Auto => !io::stdin().is_terminal() || prompt.as_deref() == Some("-"),
            Stdin::Always => true,
            Stdin::Never => false,
        };
        let received = is_read.then(Arc::<Mutex<Received>>::default);
        if let Some(received) = received.clone() {
            std::thread::spawn(move || {
                let end = read_into(&received);
                received.lock().end = Some(end);
                waker.wake();
            });
        }
        Self {
            prompt: prompt.filter(|prompt| prompt != "-"),
            received,
        }
    }

    pub fn readiness(&self) -> Readiness {
        match self.received.as_ref().map(|received| received.lock()) {
            Some(received) if received.end.is_none() && received.bytes.is_empty() => {
                Readiness::Silent
            }
            Some(received) if received.end.is_none() => Readiness::Reading,
            _ => Readiness::Complete,
        }
    }

    /// The prompt as Codex would put it together from an argument and piped input. It may be empty.
    pub fn into_prompt(self) -> Result<Vec<u8>> {
        let received = self
            .received
            .map(|received| std::mem::take(&mut *received.lock()))
            .unwrap_or_default();
        // A caller that gives a prompt may have closed the descriptor.
        if let Some(Err(error)) = received.end
            && (self.prompt.is_none() || !received.bytes.is_empty())
        {
            bail!("cannot read standard input: {error}");
        }
        let mut piped = Vec::new();
        DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(&received.bytes[..])
            .read_to_end(&mut piped)?;
        ensure!(
            str::from_utf8(&piped).is_ok(),
            "standard input is not UTF-8 or UTF-16 text"
        );
        Ok(match self.prompt {
            None => piped,
            Some(prompt) if piped.trim_ascii().is_empty() => prompt.into_bytes(),
            Some(prompt) => {
                let newline: &[u8] = if piped.ends_with(b"\n") { b"" } else { b"\n" };
                [
                    prompt.as_bytes(),
                    b"\n\n<stdin>\n",
                    &piped,
                    newline,
                    b"</stdin>",
                ]
                .concat()
            }
        })
    }
}

fn read_into(received: &Mutex<Received>) -> io::Result<()> {
    super::streams::for_each_chunk(io::stdin(), |chunk| {
        let mut received = received.lock();
        if received.bytes.len() + chunk.len() > LONGEST {
            return Err(io::Error::other(format!(
                "it is longer than the limit of {} MiB",
                LONGEST >> 20
            )));
        }
        received.bytes.extend_from_slice(chunk);
        Ok(())
    })
}
