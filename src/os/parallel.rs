//! Doing the same to many files on all cores.

use std::num::NonZero;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// It takes this many glances at files to outweigh starting the threads.
pub const GLANCES: usize = 64;
const MOST_THREADS: usize = 32;
/// Threads beyond one for each core, which work while others wait for the disk.
const SPARE_THREADS: usize = 2;
/// The stack of each thread. The parser of code cells wants room in proportion to a cell's length,
/// and maps a stack of its own for each cell where it finds less. Only what is used takes memory.
const STACK: usize = 32 << 20;

/// `None` where no thread can be started, or the limits leave room for only one.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let threads = (cores + SPARE_THREADS)
        .min(MOST_THREADS)
        .min(super::files::room_for_threads());
    if threads <= 1 {
        return None;
    }
    let builder = ThreadPoolBuilder::new().num_threads(threads);
    builder.stack_size(STACK).build().ok()
});

/// The results in the order of the items. With fewer items than `worthwhile`, no thread is started.
pub fn map<'a, T: Sync, U: Send>(
    items: &'a [T],
    worthwhile: usize,
    map: impl Fn(&'a T) -> U + Send + Sync,
) -> Vec<U> {
    match pool_for(items.len(), worthwhile) {
        // Files differ in size by orders of magnitude, so no thread is given a long run of them for good.
        Some(pool) => pool.install(|| {
            items
                .par_iter()
                .with_max_len(1 + items.len() / 1024)
                .map(map)
                .collect()
        }),
        None => items.iter().map(map).collect(),
    }
}

fn pool_for(items: usize, worthwhile: usize) -> Option<&'static ThreadPool> {
    if items >= worthwhile {
        POOL.as_ref()
    } else {
        None
    }
}

/// What `glance` makes of each item, where it makes anything.
pub fn filter_map<'a, T: Sync, U: Send>(
    items: &'a [T],
    glance: impl Fn(&'a T) -> Option<U> + Send + Sync,
) -> Vec<U> {
    map(items, GLANCES, glance).into_iter().flatten().collect()
}
