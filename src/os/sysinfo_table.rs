//! The process table of macOS and Windows.

use std::time::Duration;

use sysinfo::{
    MINIMUM_CPU_UPDATE_INTERVAL, Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System,
    UpdateKind,
};

use super::{Activity, Process};
use crate::util::time::Time;

/// How much earlier than the truth a start time may be.
pub const START_TIME_GRAIN: Duration = Duration::from_secs(1);

fn look(processes: ProcessesToUpdate<'_>, wanted: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(processes, true, wanted);
    Some(system)
}

/// The live processes.
pub fn table() -> Vec<Process> {
    let Some(system) = look(ProcessesToUpdate::All, ProcessRefreshKind::nothing()) else {
        return Vec::new();
    };
    let live = system
        .processes()
        .values()
        .filter(|process| process.status() != ProcessStatus::Zombie);
    let mut table: Vec<_> = live
        .map(|process| Process {
            parent: process.parent().map(Pid::as_u32),
            session: process.session_id().filter(|_| cfg!(unix)).map(Pid::as_u32),
            ..Process::new(
                process.pid().as_u32(),
                process.name().to_string_lossy().into_owned(),
                Time::from_unix_seconds(process.start_time()),
            )
        })
        .collect();
    table.sort_by_key(|process| (process.started, process.pid));
    table
}

/// When the live process with this id began.
pub fn start_of(pid: u32) -> Option<Time> {
    let pid = Pid::from_u32(pid);
    let system = look(
        ProcessesToUpdate::Some(&[pid]),
        ProcessRefreshKind::nothing(),
    )?;
    let process = system
        .process(pid)
        .filter(|process| process.status() != ProcessStatus::Zombie)?;
    Some(Time::from_unix_seconds(process.start_time()))
}

pub fn is_alive(pid: u32) -> bool {
    start_of(pid).is_some()
}

pub fn add_details(processes: &mut [Process]) {
    let pids: Vec<_> = processes
        .iter()
        .map(|process| Pid::from_u32(process.pid))
        .collect();
    let always = UpdateKind::Always;
    let wanted = ProcessRefreshKind::nothing()
        .with_cpu()
        .with_disk_usage()
        .with_cmd(always)
        .with_environ(always)
        .with_cwd(always);
    let Some(system) = (!pids.is_empty())
        .then(|| look(ProcessesToUpdate::Some(&pids), wanted))
        .flatten()
    else {
        return;
    };
    for (process, pid) in processes.iter_mut().zip(pids) {
        let Some(details) = system.process(pid) else {
            continue;
        };
        process.arguments = details
            .cmd()
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        process.environment =
            Some(details.environ().to_vec()).filter(|environment| !environment.is_empty());
        process.cwd = details.cwd().map(ToOwned::to_owned);
        process.written = details.disk_usage().total_written_bytes;
        process.cpu = Duration::from_millis(details.accumulated_cpu_time());
        // These systems show no state that tells, so the share of its life spent on the CPU must.
        let age = Time::now().since(process.started);
        process.activity = match details.status() {
            ProcessStatus::Stop => Activity::Stopped,
            _ if age > MINIMUM_CPU_UPDATE_INTERVAL && process.cpu * 3 > age => Activity::Spinning,
            _ => Activity::Asleep,
        };
    }
}
