//! Seeded chance, so that every run measures the same bytes.

/// A source of random numbers. It is SplitMix64.
pub struct Dice(u64);

/// A skewed distribution, given by its values at 0, 10, 25, 50, 75, 90, 98 and 100 percent.
#[derive(Clone, Copy)]
pub struct Spread(pub [usize; 8]);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    /// True in this many of a hundred throws.
    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn draw(&mut self, Spread(values): Spread) -> usize {
        const PERCENTS: [usize; 8] = [0, 10, 25, 50, 75, 90, 98, 100];
        let percent = self.below(100);
        let upper = PERCENTS.partition_point(|bound| *bound <= percent);
        values[upper - 1] + self.below(values[upper] - values[upper - 1] + 1)
    }
}
