//! The right to start a tree, and the events that should end or suspend it.

use std::cell::{Cell, RefCell};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use crate::util::time::Time;

/// Which side of the guard this process is on.
pub enum Side {
    /// This process does the work, and may start trees.
    Inside(Guard),
    /// The work was done in a process of its own, which exited with this code.
    Done(u8),
}

/// The right to start a [`Tree`](super::Tree), and the source of the events that should end it.
pub struct Guard {
    sender: Sender<Event>,
    receiver: Receiver<Event>,
    stop: Cell<Option<Stop>>,
    suspensions: RefCell<Vec<(Time, Time)>>,
}

/// A request to end everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Ctrl-C, SIGTERM or a hang-up, by its Unix number.
    Signal(u8),
    /// The process that the caller started was killed outright.
    Killed,
}

/// What can end a [`Guard::wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(windows, allow(dead_code, reason = "Windows has no job control"))]
pub(super) enum Event {
    Wake,
    Stop(Stop),
    /// Ctrl-Z.
    Suspend,
    /// `fg` or `bg`.
    Continue,
}

/// Ends a [`Guard::wait`] early, from any thread.
#[derive(Clone)]
pub struct Waker(Sender<Event>);

impl Stop {
    /// As a shell reports a death by this signal.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Signal(signal) => 128 + i32::from(signal),
            Self::Killed => 128 + 9,
        }
    }
}

impl Guard {
    pub(super) fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self {
            sender,
            receiver,
            stop: Cell::new(None),
            suspensions: RefCell::default(),
        }
    }

    pub fn waker(&self) -> Waker {
        Waker(self.sender.clone())
    }

    /// Sleeps until a child exits, a waker is used or `limit` has passed, and returns a stop that
    /// came meanwhile. While the job is suspended, so is the tree, and this does not return.
    pub fn wait(&self, limit: Duration) -> Option<Stop> {
        let first = self.receiver.recv_timeout(limit).ok();
        let mut stop = None;
        for event in first.into_iter().chain(self.receiver.try_iter()) {
            match event {
                Event::Stop(new) => stop = stop.or(Some(new)),
                Event::Suspend if stop.is_none() => stop = self.sit_out_suspension(),
                Event::Suspend | Event::Continue | Event::Wake => {}
            }
        }
        self.stop.set(self.stop.get().or(stop));
        stop
    }

    /// The first stop that has come, be it during a wait that had no use for it.
    pub fn stop(&self) -> Option<Stop> {
        self.wait(Duration::ZERO);
        self.stop.get()
    }

    /// When each suspension of the job began and ended.
    pub fn suspensions(&self) -> Vec<(Time, Time)> {
        self.suspensions.borrow().clone()
    }

    fn sit_out_suspension(&self) -> Option<Stop> {
        let from = Time::now();
        let end = super::tree::while_frozen(|| {
            self.receiver
                .iter()
                .find(|event| matches!(event, Event::Stop(_) | Event::Continue))
        });
        self.suspensions.borrow_mut().push((from, Time::now()));
        match end {
            Some(Event::Stop(stop)) => Some(stop),
            _ => None,
        }
    }
}

impl Waker {
    pub fn wake(&self) {
        self.send(Event::Wake);
    }

    pub(super) fn send(&self, event: Event) {
        // It fails only once the guard is gone, and nobody waits.
        let _ = self.0.send(event);
    }
}

/// A child of a [`Tree`](super::Tree), with all three of its streams piped.
pub struct Spawned {
    pub pid: u32,
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Spawned {
    pub(super) fn pipe(command: &mut Command) -> &mut Command {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
    }

    pub(super) fn take(child: &mut Child) -> Self {
        let piped = "`pipe` has set all three streams";
        Self {
            pid: child.id(),
            stdin: child.stdin.take().expect(piped),
            stdout: child.stdout.take().expect(piped),
            stderr: child.stderr.take().expect(piped),
        }
    }
}
