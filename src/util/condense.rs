//! Shortening a list without losing what matters in it.

use std::cmp::Reverse;
use std::time::Duration;

/// Leaves at most `most` rows. The last few and the heaviest stay, and each run of others becomes one.
pub fn condense<T>(
    rows: &mut Vec<T>,
    most: usize,
    weight: impl Fn(&T) -> Duration,
    merge: impl Fn(&mut T, &T),
) {
    if rows.len() <= most {
        return;
    }
    let last = most / 4;
    // Between any two that stay there may be a merged one.
    let heaviest = (most - last - 1) / 2;
    let candidates = rows[..rows.len() - last].iter().enumerate();
    let mut by_weight: Vec<_> = candidates
        .map(|(index, row)| (Reverse(weight(row)), index))
        .collect();
    by_weight.select_nth_unstable(heaviest);
    let mut stays = vec![true; rows.len()];
    for (_, index) in &by_weight[heaviest..] {
        stays[*index] = false;
    }

    for (index, row) in std::mem::take(rows).into_iter().enumerate() {
        match rows.last_mut() {
            Some(run) if !stays[index] && !stays[index - 1] => merge(run, &row),
            _ => rows.push(row),
        }
    }
}
