//! Windows: open files are found in the system's table of handles.

use std::ffi::{OsString, c_void};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::PathBuf;
use std::{io, ptr};

use windows_sys::Wdk::System::SystemInformation::NtQuerySystemInformation;
use windows_sys::Win32::Foundation::{DuplicateHandle, HANDLE, STATUS_INFO_LENGTH_MISMATCH};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_APPEND_DATA, FILE_TYPE_DISK, FILE_WRITE_DATA, GetFileType, GetFinalPathNameByHandleW,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, OpenProcess, PROCESS_DUP_HANDLE, PROCESS_TERMINATE, TerminateProcess,
};

use super::sysinfo_table::start_of;
pub use super::sysinfo_table::{START_TIME_GRAIN, is_alive, table};
use super::{Force, Process, WrittenFile, WrittenFiles};

/// Whether [`written_files`] is cheap enough to ask of every process.
pub const CAN_ASK_EVERY_PROCESS: bool = false;

const SYSTEM_EXTENDED_HANDLE_INFORMATION: i32 = 64;

/// `SYSTEM_HANDLE_TABLE_ENTRY_INFO_EX`
#[derive(Clone, Copy)]
#[repr(C)]
struct HandleEntry {
    object: *mut c_void,
    pid: usize,
    handle: HANDLE,
    access: u32,
    creator: u16,
    object_type: u16,
    attributes: u32,
    reserved: u32,
}

/// Takes ownership of what a call returned, unless that is null.
///
/// # Safety
///
/// `handle` is null, or open and owned by nothing else.
pub(super) unsafe fn owned(handle: HANDLE) -> Option<OwnedHandle> {
    // SAFETY: as the caller promises.
    (!handle.is_null()).then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// A console has no name that a user would know.
pub fn terminal_of(_: u32) -> Option<String> {
    None
}

/// Ends a process, unless it has gone or its id is now another's. Windows has no way to ask first.
pub(super) fn end_process(process: &Process, _: Force) -> io::Result<()> {
    // SAFETY: `OpenProcess` returns null or a new handle. While that is open, the id is not used again.
    let opened = unsafe { owned(OpenProcess(PROCESS_TERMINATE, 0, process.pid)) }
        .ok_or_else(io::Error::last_os_error);
    if start_of(process.pid) != Some(process.started) {
        return Ok(());
    }
    // SAFETY: the handle is open.
    if unsafe { TerminateProcess(opened?.as_raw_handle(), 1) } == 0 && is_alive(process.pid) {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

pub fn add_details(processes: &mut [Process]) {
    super::sysinfo_table::add_details(processes);
    for process in processes {
        process.arguments = super::windows_arguments::arguments(process.pid).unwrap_or_default();
    }
}

/// The files with this extension that these processes hold open for writing.
pub fn written_files(pids: &[u32], extension: &str) -> WrittenFiles {
    let mut written = WrittenFiles::default();
    let handles = if pids.is_empty() { None } else { all_handles() };
    for &pid in pids {
        // SAFETY: `OpenProcess` returns null or a new handle.
        let process = unsafe { owned(OpenProcess(PROCESS_DUP_HANDLE, 0, pid)) };
        let (Some(process), Some(handles)) = (process, &handles) else {
            written.denied.push(pid);
            continue;
        };
        let writable = handles.iter().filter(|entry| {
            entry.pid == pid as usize && entry.access & (FILE_WRITE_DATA | FILE_APPEND_DATA) != 0
        });
        let paths = writable.filter_map(|entry| path_of(&process, entry.handle));
        let wanted = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
        written.files.extend(wanted.map(|path| WrittenFile {
            pid,
            reachable_at: path.clone(),
            path,
        }));
    }
    written
}

fn all_handles() -> Option<Vec<HandleEntry>> {
    const HEADER_WORDS: usize = 2;
    let mut words = vec![0_usize; 1 << 18];
    loop {
        let size = u32::try_from(size_of_val(&words[..])).ok()?;
        // SAFETY: the buffer is `size` bytes long, and aligned for the pointers that it will hold.
        match unsafe {
            NtQuerySystemInformation(
                SYSTEM_EXTENDED_HANDLE_INFORMATION,
                words.as_mut_ptr().cast(),
                size,
                ptr::null_mut(),
            )
        } {
            STATUS_INFO_LENGTH_MISMATCH => words.resize(words.len() * 2, 0),
            0 => break,
            _ => return None,
        }
    }
    let count = words[0].min(size_of_val(&words[HEADER_WORDS..]) / size_of::<HandleEntry>());
    // SAFETY: `count` entries fit in the buffer, and any bits make a valid entry.
    Some(
        unsafe {
            std::slice::from_raw_parts(words[HEADER_WORDS..].as_ptr().cast::<HandleEntry>(), count)
        }
        .to_vec(),
    )
}

/// The path behind another process's handle. The copy has no access rights, and is closed at once.
fn path_of(process: &OwnedHandle, handle: HANDLE) -> Option<PathBuf> {
    let mut copy = ptr::null_mut();
    // SAFETY: the call checks `handle` itself, and leaves `copy` null or a new handle.
    let copy = unsafe {
        DuplicateHandle(
            process.as_raw_handle(),
            handle,
            GetCurrentProcess(),
            &raw mut copy,
            0,
            0,
            0,
        );
        owned(copy)?
    };
    let mut name = [0_u16; 2048];
    // SAFETY: the handle is open, and the buffer has the stated length. Asking a pipe for its name
    // can block for ever, so only files on a disk are asked.
    let length = unsafe {
        (GetFileType(copy.as_raw_handle()) == FILE_TYPE_DISK)
            .then(|| GetFinalPathNameByHandleW(copy.as_raw_handle(), name.as_mut_ptr(), 2048, 0))?
    };
    Some(OsString::from_wide(name.get(..length as usize)?).into())
}
