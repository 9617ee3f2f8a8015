//! Surviving a mapped file that is cut meanwhile.
//!
//! Touching a page that was cut off its file raises SIGBUS. In one of hangpoint's own maps the page
//! then reads as zeros. Any other SIGBUS ends the process, as it would have.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

/// Each thread has a few maps at a time.
const MOST_MAPS: usize = 1024;

/// The addresses of one map. A start of 0 marks a free slot.
struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
}

static SLOTS: [Slot; MOST_MAPS] = [const {
    Slot {
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
    }
}; MOST_MAPS];
/// It is set once the handler is installed.
static PAGE_SIZE: OnceLock<usize> = OnceLock::new();

/// While it lives, the lost pages of one map read as zeros.
pub struct Protection(&'static Slot);

impl Protection {
    pub fn of(map: &[u8]) -> io::Result<Self> {
        PAGE_SIZE.get_or_init(install);
        let start = map.as_ptr().addr();
        let claims = |slot: &&Slot| {
            slot.start
                .compare_exchange(0, start, SeqCst, SeqCst)
                .is_ok()
        };
        let slot = SLOTS
            .iter()
            .find(claims)
            .ok_or_else(|| io::Error::other("too many files are mapped at once"))?;
        slot.end.store(start + map.len(), SeqCst);
        Ok(Self(slot))
    }
}

impl Drop for Protection {
    fn drop(&mut self) {
        self.0.end.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

/// Installs the handler, and returns the size of a page.
fn install() -> usize {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that SA_SIGINFO asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = replace_lost_page as *const () as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &raw const action, std::ptr::null_mut());
    }
    rustix::param::page_size()
}

/// It goes by the address and not by the signal's code, which differs between systems.
extern "C" fn replace_lost_page(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(page_size) = PAGE_SIZE.get() else {
        return;
    };
    // SAFETY: the kernel passes a valid `info`.
    let address = unsafe { (*info).si_addr() };
    let holds_it = |slot: &Slot| {
        (slot.start.load(SeqCst).max(1)..slot.end.load(SeqCst)).contains(&address.addr())
    };
    let page = address.map_addr(|address| address / page_size * page_size);
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
    // SAFETY: only system calls are made. The page is in one of our maps, has no content left to
    // lose, and is unmapped together with that map.
    unsafe {
        if !SLOTS.iter().any(holds_it)
            || libc::mmap(page, *page_size, libc::PROT_READ, flags, -1, 0) == libc::MAP_FAILED
        {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
