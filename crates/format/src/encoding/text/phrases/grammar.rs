//! Finding the phrases of a text, by joining the neighbours that save most, many pairs a round.

use ahash::{HashMap, HashMapExt};

use super::{BYTES, MAX_PHRASE_BYTES, MAX_SYMBOLS};

/// About what listing one more phrase takes.
pub(super) const PHRASE_BITS: f32 = 19.0;
/// A round takes every pair that saves this share of what the best does,
const NEAR_BEST_SHARE: f32 = 0.4;
/// and at least one pair for every so many symbols. Fewer would find better phrases, slowly.
const SYMBOLS_PER_PAIR: usize = 3;
/// Joining ends with a round that shortens the text by less than one part in this many.
const LAST_ROUND_SHARE: usize = 500;
const MAX_ROUNDS: usize = 40;

/// A symbol is one of the 256 bytes, or a phrase: two earlier symbols, joined.
#[derive(Clone, Debug)]
pub(super) struct Grammar {
    /// Of symbol 256 and those after it.
    pub pairs: Vec<[u16; 2]>,
    /// Of every symbol, in bytes.
    pub lengths: Vec<u8>,
}

struct Pair {
    symbols: [u16; 2],
    saved_bits: f32,
}

impl Grammar {
    pub(super) fn new() -> Self {
        Self { pairs: Vec::new(), lengths: vec![1; BYTES] }
    }

    pub(super) fn symbols(&self) -> usize {
        self.lengths.len()
    }

    pub(super) fn add(&mut self, pair: [u16; 2]) -> u16 {
        self.pairs.push(pair);
        self.lengths.push(pair.iter().map(|&part| self.lengths[usize::from(part)]).sum());
        (self.symbols() - 1) as u16
    }

    pub(super) fn counts(&self, text: &[u16]) -> Vec<u32> {
        let mut counts = vec![0; self.symbols()];
        text.iter().for_each(|&symbol| counts[usize::from(symbol)] += 1);
        counts
    }

    /// Adds phrases while they pay, and puts them into `text`.
    pub(super) fn grow(&mut self, text: &mut Vec<u16>) {
        for _ in 0..MAX_ROUNDS {
            let before = text.len();
            let pairs = self.best_pairs(text);
            self.join(&pairs, text);
            if (before - text.len()) * LAST_ROUND_SHARE <= before {
                return;
            }
        }
    }

    /// The pairs for one round, the best first.
    fn best_pairs(&self, text: &[u16]) -> Vec<Pair> {
        let mut pairs = self.paying_pairs(text);
        let best = pairs.iter().map(|pair| pair.saved_bits).fold(0.0, f32::max);
        let near_best = pairs.iter().filter(|pair| pair.saved_bits >= best * NEAR_BEST_SHARE);
        let wanted = near_best.count().max(self.symbols() / SYMBOLS_PER_PAIR);
        pairs.sort_unstable_by(|a, b| {
            b.saved_bits.total_cmp(&a.saved_bits).then(a.symbols.cmp(&b.symbols))
        });
        pairs.truncate(wanted.min(MAX_SYMBOLS - self.symbols()));
        pairs
    }

    /// Counts pairs by sorting each symbol's followers together, which is quicker than hashing.
    fn paying_pairs(&self, text: &[u16]) -> Vec<Pair> {
        let counts = self.counts(text);
        let mut total = 0;
        let start = |count: &u32| {
            total += count;
            total - count
        };
        let starts: Vec<u32> = counts.iter().map(start).collect();
        let (mut ends, mut followers) = (starts.clone(), vec![0u16; text.len()]);
        for pair in text.windows(2) {
            let end = &mut ends[usize::from(pair[0])];
            followers[*end as usize] = pair[1];
            *end += 1;
        }
        let (mut tally, mut pairs) = (vec![0u32; self.symbols()], Vec::new());
        let mut repeated = Vec::new();
        for left in 0..self.symbols() {
            let followers = &followers[starts[left] as usize..ends[left] as usize];
            for &right in followers {
                tally[usize::from(right)] += 1;
                if tally[usize::from(right)] == 2 {
                    repeated.push(usize::from(right));
                }
            }
            for right in repeated.drain(..) {
                let saved_bits = saved_bits(tally[right], counts[left], counts[right], total);
                let fits =
                    usize::from(self.lengths[left] + self.lengths[right]) <= MAX_PHRASE_BYTES;
                if fits && saved_bits > 0.0 {
                    pairs.push(Pair { symbols: [left as u16, right as u16], saved_bits });
                }
            }
            followers.iter().for_each(|&right| tally[usize::from(right)] = 0);
        }
        pairs
    }

    /// Of two pairs that overlap, the better is joined. A pair gets its symbol when it is first used.
    fn join(&mut self, pairs: &[Pair], text: &mut Vec<u16>) {
        const UNRANKED: u32 = u32::MAX;
        let key = |left: u16, right: u16| u32::from(left) << 16 | u32::from(right);
        // Most neighbours are no pair, and this small sieve says so sooner than the map.
        let cell = |key: u32| (key.wrapping_mul(0x9e37_79b1) >> 16) as usize;
        let (mut ranks, mut sieve) = (HashMap::with_capacity(pairs.len()), vec![false; 1 << 16]);
        for (rank, Pair { symbols: [left, right], .. }) in pairs.iter().enumerate() {
            ranks.insert(key(*left, *right), rank as u32);
            sieve[cell(key(*left, *right))] = true;
        }
        let rank_at = |text: &[u16], at: usize| match text.get(at..at + 2) {
            Some(&[left, right]) if sieve[cell(key(left, right))] => {
                ranks.get(&key(left, right)).copied().unwrap_or(UNRANKED)
            }
            _ => UNRANKED,
        };
        let mut symbols = vec![None; pairs.len()];
        let (mut read, mut written, mut rank) = (0, 0, rank_at(text, 0));
        while read < text.len() {
            let next_rank = rank_at(text, read + 1);
            if rank != UNRANKED && rank <= next_rank {
                let pair = pairs[rank as usize].symbols;
                text[written] = *symbols[rank as usize].get_or_insert_with(|| self.add(pair));
                read += 2;
                rank = rank_at(text, read);
            } else {
                text[written] = text[read];
                read += 1;
                rank = next_rank;
            }
            written += 1;
        }
        text.truncate(written);
    }

    /// Drops the phrases that `text` does not need, and lists the rest so that they are cheap to
    /// store: by their depth, and then by their parts.
    pub(super) fn tidy(&mut self, text: &mut [u16]) {
        let mut is_needed: Vec<bool> = self.counts(text).iter().map(|&count| count > 0).collect();
        for (phrase, pair) in self.pairs.iter().enumerate().rev() {
            if is_needed[BYTES + phrase] {
                pair.iter().for_each(|&part| is_needed[usize::from(part)] = true);
            }
        }
        let mut depths = vec![0; BYTES];
        let mut by_depth = vec![Vec::new(); MAX_PHRASE_BYTES];
        for (phrase, &[left, right]) in self.pairs.iter().enumerate() {
            let depth = 1 + usize::max(depths[usize::from(left)], depths[usize::from(right)]);
            depths.push(depth);
            by_depth[depth].extend(is_needed[BYTES + phrase].then_some(phrase));
        }
        let mut tidy = Self::new();
        let mut renamed: Vec<u16> = (0..self.symbols()).map(|symbol| symbol as u16).collect();
        for phrases in by_depth {
            let parts = |phrase: usize| self.pairs[phrase].map(|part| renamed[usize::from(part)]);
            let mut sorted: Vec<_> =
                phrases.iter().map(|&phrase| (parts(phrase), phrase)).collect();
            sorted.sort_unstable();
            for (pair, phrase) in sorted {
                renamed[BYTES + phrase] = tidy.add(pair);
            }
        }
        text.iter_mut().for_each(|symbol| *symbol = renamed[usize::from(*symbol)]);
        *self = tidy;
    }
}

/// By how much the entropy of a text of `total` symbols falls if `both` of its pairs become a phrase.
fn saved_bits(both: u32, left: u32, right: u32, total: u32) -> f32 {
    // How `n log n` falls when `n` loses `both`.
    let fall = |n: u32| {
        let weight = |n: u32| f64::from(n) * f64::from(n.max(1)).log2();
        weight(n) - weight(n - both)
    };
    (fall(total) - fall(left) - fall(right) + fall(both)) as f32 - PHRASE_BITS
}
