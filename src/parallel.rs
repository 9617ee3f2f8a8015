//! Doing the same to many files on all cores.

use std::num::NonZero;
use std::sync::OnceLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

const MOST_THREADS: usize = 32;

/// `None` where no thread can be started. The first job decides on the size.
fn pool(items: usize) -> Option<&'static ThreadPool> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    let start = || {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        // With a cold cache a thread mostly waits for the disk, so more of them help a job that outweighs their start.
        ThreadPoolBuilder::new().num_threads((cores + 1 + items / 128).min(MOST_THREADS)).build().ok()
    };
    POOL.get_or_init(start).as_ref()
}

/// The results in the order of the items. With fewer items than `worthwhile`, no thread is started.
pub fn map<'a, T: Sync, U: Send>(items: &'a [T], worthwhile: usize, map: impl Fn(&'a T) -> U + Send + Sync) -> Vec<U> {
    match (items.len() >= worthwhile).then(|| pool(items.len())).flatten() {
        // Files differ in size by orders of magnitude, so no thread is given a long run of them for good.
        Some(pool) => pool.install(|| items.par_iter().with_max_len(1 + items.len() / 1024).map(map).collect()),
        None => items.iter().map(map).collect(),
    }
}

/// For glances at files, of which it takes many to outweigh starting the threads.
pub fn filter_map<'a, T: Sync, U: Send>(items: &'a [T], glance: impl Fn(&'a T) -> Option<U> + Send + Sync) -> Vec<U> {
    map(items, 64, glance).into_iter().flatten().collect()
}
