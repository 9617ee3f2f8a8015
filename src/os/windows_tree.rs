//! A process tree on Windows: a job object that nothing may leave and that dies with its handle.
//!
//! If hangpoint is killed outright, the system closes the handle and ends the tree.

use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, NTSTATUS, SetHandleInformation};
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList,
    JobObjectExtendedLimitInformation, QueryInformationJobObject, SetInformationJobObject,
    TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_SUSPENDED, INFINITE, WaitForSingleObject,
};
use windows_sys::core::BOOL;

use super::guard::Event;
use super::{Guard, Process, SWEEP_LIMIT, Side, Spawned, Stop, Waker, system};

#[link(name = "ntdll")]
unsafe extern "system" {
    /// `Child` does not keep the handle of the first thread, which `ResumeThread` would need.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

static CONSOLE_WAKER: OnceLock<Waker> = OnceLock::new();

pub fn enter_guard() -> io::Result<Side> {
    let guard = Guard::new();
    CONSOLE_WAKER.get_or_init(|| guard.waker());
    for handle in [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ] {
        // SAFETY: the call checks the handle. Inherited, these would let a leftover hold the caller's pipes.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    // SAFETY: the handler is a function that lives as long as the process.
    check(unsafe { SetConsoleCtrlHandler(Some(on_console_event), 1) })?;
    Ok(Side::Inside(guard))
}

/// Windows has no job control, so nothing asks for this.
pub fn while_frozen<T>(wait: impl FnOnce() -> T) -> T {
    wait()
}

extern "system" fn on_console_event(event: u32) -> BOOL {
    let is_keyboard = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
    if let Some(waker) = CONSOLE_WAKER.get() {
        waker.send(Event::Stop(Stop::Signal(if is_keyboard { 2 } else { 15 })));
    }
    if !is_keyboard {
        // When the console closes, the process is ended as soon as this returns.
        thread::sleep(Duration::from_secs(4));
    }
    1
}

/// Dropping it ends its members.
pub struct Tree {
    job: OwnedHandle,
    roots: Vec<Child>,
    waker: Waker,
}

impl Tree {
    pub fn new(guard: &Guard) -> io::Result<Self> {
        // SAFETY: `CreateJobObjectW` returns null or a new handle.
        let job = unsafe { system::owned(CreateJobObjectW(ptr::null(), ptr::null())) }
            .ok_or_else(io::Error::last_os_error)?;
        let tree = Self {
            job,
            roots: Vec::new(),
            waker: guard.waker(),
        };
        // No breakaway flag: Git Bash is reported to leave any job that allows it.
        tree.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        Ok(tree)
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (pointer, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        // SAFETY: the structure is the one that this class of information asks for.
        check(unsafe {
            SetInformationJobObject(
                self.job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                pointer,
                size,
            )
        })
    }

    /// The child starts suspended, so that it is in the job before it can start another.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Spawned> {
        let mut child = Spawned::pipe(command)
            .creation_flags(CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP)
            .spawn()?;
        // SAFETY: both handles are open.
        let started = unsafe {
            check(AssignProcessToJobObject(
                self.job.as_raw_handle(),
                child.as_raw_handle(),
            ))
            .and_then(|()| check((NtResumeProcess(child.as_raw_handle()) >= 0).into()))
        };
        if let Err(error) = started {
            child.kill()?;
            return Err(error);
        }
        let (handle, waker) = (child.as_handle().try_clone_to_owned()?, self.waker.clone());
        thread::spawn(move || {
            // SAFETY: the handle is open.
            unsafe { WaitForSingleObject(handle.as_raw_handle(), INFINITE) };
            waker.wake();
        });
        let spawned = Spawned::take(&mut child);
        self.roots.push(child);
        Ok(spawned)
    }

    /// The code of a child that has exited.
    pub fn exit_code(&mut self, pid: u32) -> Option<i32> {
        self.roots
            .iter_mut()
            .find(|child| child.id() == pid)?
            .try_wait()
            .ok()??
            .code()
    }

    fn pids(&self) -> Vec<u32> {
        /// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its ids.
        #[repr(C)]
        struct List {
            assigned: u32,
            listed: u32,
            pids: [usize; 4096],
        }
        let mut list = List {
            assigned: 0,
            listed: 0,
            pids: [0; 4096],
        };
        let (pointer, size) = ((&raw mut list).cast(), size_of::<List>() as u32);
        // SAFETY: the buffer has the stated size. If there are more ids, it is filled with the first.
        unsafe {
            QueryInformationJobObject(
                self.job.as_raw_handle(),
                JobObjectBasicProcessIdList,
                pointer,
                size,
                ptr::null_mut(),
            )
        };
        list.pids
            .iter()
            .take(list.listed as usize)
            .map(|pid| *pid as u32)
            .collect()
    }

    pub fn members(&mut self) -> Vec<Process> {
        let mut pids = self.pids();
        // A process stays in the job's list for a moment after it has exited.
        pids.retain(|pid| self.exit_code(*pid).is_none());
        let mut members = if pids.is_empty() {
            Vec::new()
        } else {
            system::table()
        };
        members.retain(|process| pids.contains(&process.pid));
        system::add_details(&mut members);
        members
    }

    /// Ctrl-C cannot be sent to one group, so this is Ctrl-Break. Without a console it does nothing.
    pub fn interrupt(&mut self) {
        for child in &mut self.roots {
            if matches!(child.try_wait(), Ok(None)) {
                // SAFETY: it takes no pointer, and the group is the child's own while its handle is held.
                unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, child.id()) };
            }
        }
    }

    /// Kills every member, and returns those that are still there.
    pub fn end(&mut self) -> Vec<Process> {
        let started = Instant::now();
        while !self.pids().is_empty() && started.elapsed() < SWEEP_LIMIT {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
            thread::sleep(Duration::from_millis(2));
        }
        self.members()
    }

    /// Lets the members outlive this process.
    pub fn release(self) {
        let _ = self.set_limits(0);
    }
}

fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
