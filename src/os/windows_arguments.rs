//! Another process's arguments, read from its own memory. Wine offers no other way.

use std::mem::MaybeUninit;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_BASIC_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_VM_READ,
};
use windows_sys::Win32::UI::Shell::CommandLineToArgvW;

pub fn arguments(pid: u32) -> Option<Vec<String>> {
    // SAFETY: `OpenProcess` returns null or a new handle.
    let process = unsafe {
        super::system::owned(OpenProcess(
            PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ,
            0,
            pid,
        ))
    }?;
    let mut basic = PROCESS_BASIC_INFORMATION::default();
    let (pointer, size) = ((&raw mut basic).cast(), size_of_val(&basic) as u32);
    // SAFETY: the structure is the one that this class of information asks for. On failure its address stays null.
    unsafe {
        NtQueryInformationProcess(
            process.as_raw_handle(),
            ProcessBasicInformation,
            pointer,
            size,
            ptr::null_mut(),
        )
    };
    // SAFETY: these structures hold only numbers and raw pointers, for which any bits are valid.
    let line = unsafe {
        let parameters = read(&process, basic.PebBaseAddress, 1)?[0].ProcessParameters;
        let line = read(&process, parameters, 1)?[0].CommandLine;
        read(&process, line.Buffer, usize::from(line.Length) / 2)?
    };
    // An empty line would be taken for this program's own path.
    (!line.is_empty()).then(|| split(line))?
}

/// # Safety
///
/// Any bits are a valid `T`.
unsafe fn read<T: Copy>(process: &OwnedHandle, address: *const T, count: usize) -> Option<Vec<T>> {
    let mut values = vec![MaybeUninit::<T>::uninit(); count];
    // SAFETY: the buffer has the stated size, the call checks the other process's address, and it fills all or fails.
    unsafe {
        let has_read = ReadProcessMemory(
            process.as_raw_handle(),
            address.cast(),
            values.as_mut_ptr().cast(),
            size_of_val(&values[..]),
            ptr::null_mut(),
        );
        (has_read != 0).then(|| {
            values
                .into_iter()
                .map(|value| value.assume_init())
                .collect()
        })
    }
}

fn split(mut line: Vec<u16>) -> Option<Vec<String>> {
    line.push(0);
    let mut count = 0;
    // SAFETY: the line ends in a NUL. The result is null or `count` strings that do too,
    // in one block that is ours to free.
    unsafe {
        let list = ptr::NonNull::new(CommandLineToArgvW(line.as_ptr(), &raw mut count))?.as_ptr();
        let text = |word: &*mut u16| {
            String::from_utf16_lossy(std::slice::from_raw_parts(
                *word,
                (0..).take_while(|index| *word.add(*index) != 0).count(),
            ))
        };
        let words = std::slice::from_raw_parts(list, count as usize)
            .iter()
            .map(text)
            .collect();
        LocalFree(list.cast());
        Some(words)
    }
}
