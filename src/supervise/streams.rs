//! Passing Codex's output on. Only threads of their own ever wait for the caller or for Codex, so
//! neither a caller that stops reading nor a descendant that holds a pipe delays a deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant};

use crate::util::inert::inert;

/// Sets hangpoint's own lines apart from Codex's.
pub const MARK: &str = "hangpoint: ";
/// With this much not yet taken by the caller, Codex is made to wait.
const MOST_QUEUED: usize = 4 << 20;
/// The rest of a longer line is passed on, and not looked at.
const LONGEST_LINE: usize = 16 << 20;
const RETRY: Duration = Duration::from_millis(10);

/// One of the caller's streams.
#[derive(Clone)]
pub struct Outlet {
    queue: mpsc::Sender<Piece>,
    queued: Arc<AtomicUsize>,
    /// Bytes that could not be written to a stream that is still wanted.
    failed: Arc<AtomicUsize>,
}

struct Piece {
    bytes: Vec<u8>,
    on_new_line: bool,
}

impl Outlet {
    pub fn new(mut stream: impl Write + Send + 'static) -> Self {
        let (queue, pieces) = mpsc::channel::<Piece>();
        let outlet = Self {
            queue,
            queued: Arc::default(),
            failed: Arc::default(),
        };
        let (queued, failed) = (outlet.queued.clone(), outlet.failed.clone());
        thread::spawn(move || {
            let mut is_mid_line = false;
            for Piece { bytes, on_new_line } in pieces {
                let newline: &[u8] = if on_new_line && is_mid_line {
                    b"\n"
                } else {
                    b""
                };
                // A caller that has closed the stream wants no more of it. The run goes on.
                let written = write_patiently(&mut stream, newline)
                    .and_then(|()| write_patiently(&mut stream, &bytes));
                if written.is_err_and(|error| error.kind() != ErrorKind::BrokenPipe) {
                    failed.fetch_add(bytes.len(), SeqCst);
                }
                is_mid_line = !bytes.ends_with(b"\n");
                queued.fetch_sub(bytes.len(), SeqCst);
            }
        });
        outlet
    }

    fn push(&self, bytes: Vec<u8>, on_new_line: bool) {
        self.queued.fetch_add(bytes.len(), SeqCst);
        let _ = self.queue.send(Piece { bytes, on_new_line });
    }

    /// Adds whole lines of hangpoint's own, as they are.
    pub fn add(&self, text: String) {
        self.push(text.into_bytes(), true);
    }

    /// Adds a line that is marked as hangpoint's.
    pub fn say(&self, message: impl std::fmt::Display) {
        self.add(format!("{MARK}{}\n", inert(&message.to_string())));
    }

    pub fn failed(&self) -> usize {
        self.failed.load(SeqCst)
    }
}

/// Where one of a child's streams goes.
pub trait Sink: Send + Sync {
    fn pass(&self, chunk: &[u8]);

    /// How many bytes the caller has yet to take.
    fn queued(&self) -> usize;
}

impl Sink for Outlet {
    fn pass(&self, chunk: &[u8]) {
        if !chunk.is_empty() {
            self.push(chunk.to_vec(), false);
        }
    }

    fn queued(&self) -> usize {
        self.queued.load(SeqCst)
    }
}

/// Node's callers hand over pipes that do not block.
fn write_patiently(stream: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    loop {
        let step = if bytes.is_empty() {
            stream.flush().map(|()| None)
        } else {
            stream.write(&bytes[..bytes.len().min(4096)]).map(Some)
        };
        match step {
            Ok(None) => return Ok(()),
            Ok(Some(0)) => return Err(ErrorKind::WriteZero.into()),
            Ok(Some(written)) => bytes = &bytes[written..],
            Err(error) if is_transient(&error) => sleep(RETRY),
            Err(error) => return Err(error),
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

pub fn for_each_chunk(
    mut source: impl Read,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(read) => take(&buffer[..read])?,
            Err(error) if is_transient(&error) => sleep(RETRY),
            Err(error) => return Err(error),
        }
    }
}

/// A thread that reads one of a child's streams.
pub struct Pump {
    thread: JoinHandle<()>,
    /// Once the child is gone, what is left in its pipe is taken however full the outlet is.
    draining: Arc<AtomicBool>,
}

impl Pump {
    /// Passes `source` on byte for byte, and shows each of its lines to `on_line`.
    pub fn start(
        source: impl Read + Send + 'static,
        outlet: Option<Arc<dyn Sink>>,
        mut on_line: impl FnMut(&str) + Send + 'static,
    ) -> Self {
        let draining = Arc::new(AtomicBool::new(false));
        let is_draining = draining.clone();
        let thread = thread::spawn(move || {
            let mut line = Vec::new();
            let _ = for_each_chunk(source, |chunk| {
                if let Some(outlet) = &outlet {
                    outlet.pass(chunk);
                }
                for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                    line.extend_from_slice(&piece[..piece.len().min(LONGEST_LINE - line.len())]);
                    if piece.ends_with(b"\n") {
                        on_line(String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']));
                        line.clear();
                    }
                }
                let room = || {
                    if is_draining.load(SeqCst) {
                        2 * MOST_QUEUED
                    } else {
                        MOST_QUEUED
                    }
                };
                while outlet
                    .as_ref()
                    .is_some_and(|outlet| outlet.queued() > room())
                {
                    sleep(RETRY);
                }
                Ok(())
            });
            if !line.is_empty() {
                on_line(&String::from_utf8_lossy(&line));
            }
        });
        Self { thread, draining }
    }

    /// Waits for the end of the streams, but only briefly: a survivor may hold them open.
    pub fn drain(pumps: &[Self]) {
        let started = Instant::now();
        pumps
            .iter()
            .for_each(|pump| pump.draining.store(true, SeqCst));
        while pumps.iter().any(|pump| !pump.thread.is_finished())
            && started.elapsed() < Duration::from_millis(500)
        {
            sleep(Duration::from_micros(200));
        }
    }
}
