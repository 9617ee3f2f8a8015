//! Doing the same to many files on all cores.

use std::num::NonZero;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Threads beyond one for each core. With a cold cache, that many mostly wait for the disk.
const WAITING: usize = 6;
const MOST_THREADS: usize = 32;

/// `None` where no thread can be started.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    ThreadPoolBuilder::new().num_threads((cores + WAITING).min(MOST_THREADS)).build().ok()
});

/// The results in the order of the items. With fewer items than `worthwhile`, no thread is started.
pub fn map<'a, T: Sync, U: Send>(items: &'a [T], worthwhile: usize, map: impl Fn(&'a T) -> U + Send + Sync) -> Vec<U> {
    match (items.len() >= worthwhile).then(|| POOL.as_ref()).flatten() {
        // Files differ in size by orders of magnitude, so no thread is given a long run of them for good.
        Some(pool) => pool.install(|| items.par_iter().with_max_len(1 + items.len() / 1024).map(map).collect()),
        None => items.iter().map(map).collect(),
    }
}

/// For glances at files, of which it takes many to outweigh starting the threads.
pub fn filter_map<'a, T: Sync, U: Send>(items: &'a [T], glance: impl Fn(&'a T) -> Option<U> + Send + Sync) -> Vec<U> {
    map(items, 64, glance).into_iter().flatten().collect()
}
