//! What a stream of integers would cost, judged from a sample instead of by compressing it.

use arrow::buffer::NullBuffer;

/// Consecutive rows in one window of a sample, so that differences can be judged too.
pub(super) const WINDOW: usize = 32;
const WINDOWS: usize = 32;
const BUCKETS: usize = 512;

/// Rows in evenly spread windows, none of them null.
#[derive(Debug)]
pub(super) struct Sample {
    pub rows: Vec<usize>,
}

impl Sample {
    pub(super) fn of(length: usize) -> Self {
        Self::of_valid(length, None)
    }

    pub(super) fn of_valid(length: usize, nulls: Option<&NullBuffer>) -> Self {
        let stride = (length / WINDOWS).max(WINDOW);
        let mut rows = Vec::with_capacity(WINDOW * WINDOWS);
        let mut next = 0;
        for window in 0..WINDOWS {
            let valid = (next.max(window * stride)..length)
                .filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row)));
            rows.extend(valid.take(WINDOW));
            next = rows.last().map_or(length, |last| last + 1);
        }
        Self { rows }
    }

    pub(super) fn pick<T>(&self, value_at: impl FnMut(usize) -> T) -> Vec<T> {
        self.rows.iter().copied().map(value_at).collect()
    }

    pub(super) fn cost(&self, value_at: impl FnMut(usize) -> i64) -> Cost {
        Cost::of_windows(&self.pick(value_at))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    /// Bits a value.
    pub bits: f64,
    /// Whether that is the cost of differences rather than of the values.
    pub prefers_delta: bool,
}

impl Cost {
    pub(super) fn of(values: &[i64]) -> Self {
        Sample::of(values.len()).cost(|row| values[row])
    }

    pub(super) fn of_windows(sample: &[i64]) -> Self {
        let plain = entropy(sample);
        if plain == 0.0 || sample.len() < 4 {
            return Self { bits: plain, prefers_delta: false };
        }
        let mut steps = Vec::with_capacity(sample.len());
        for window in sample.chunks(WINDOW) {
            steps.extend(window.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])));
        }
        let delta = entropy(&steps);
        // A near tie goes to the plain values, which decode faster.
        let prefers_delta = delta < plain * 0.985 - 0.02;
        Self { bits: if prefers_delta { delta } else { plain }, prefers_delta }
    }
}

/// A value from the middle of the distribution. It is the commonest one if any dominates.
pub(super) fn rough_median(values: &[i64]) -> i64 {
    const PICKS: usize = 31;
    let count = values.len().min(PICKS);
    let mut picks = [0; PICKS];
    for (index, pick) in picks[..count].iter_mut().enumerate() {
        *pick = values[index * values.len() / count];
    }
    *picks[..count.max(1)].select_nth_unstable(count / 2).1
}

/// The greatest common divisor, or 0 if all are 0.
pub(super) fn common_divisor(magnitudes: impl IntoIterator<Item = u64>) -> u64 {
    let mut divisor = 0;
    for mut other in magnitudes {
        while divisor != 0 && other % divisor != 0 {
            (other, divisor) = (divisor, other % divisor);
        }
        if divisor == 0 {
            divisor = other;
        }
        if divisor == 1 {
            break;
        }
    }
    divisor
}

/// Divides multiples of a fixed number with a shift and a multiplication.
#[derive(Clone, Copy, Debug)]
pub(super) struct ExactDivisor {
    shift: u32,
    inverse: u64,
}

impl ExactDivisor {
    pub(super) fn new(divisor: u64) -> Self {
        let shift = divisor.max(1).trailing_zeros();
        let odd = divisor.max(1) >> shift;
        // Newton's iteration doubles the correct low bits of the inverse each time.
        let refine =
            |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse)));
        Self { shift, inverse: (0..5).fold(odd, refine) }
    }

    pub(super) fn unsigned(self, multiple: u64) -> u64 {
        (multiple >> self.shift).wrapping_mul(self.inverse)
    }

    pub(super) fn signed(self, multiple: i64) -> i64 {
        (multiple >> self.shift).wrapping_mul(self.inverse as i64)
    }
}

/// Bits a value for a coder that sorts values into bins and spells out their place in the bin.
fn entropy(values: &[i64]) -> f64 {
    let centre = rough_median(values);
    let distance = |value: &i64| value.wrapping_sub(centre).unsigned_abs();
    let step = common_divisor(values.iter().map(distance));
    if step == 0 {
        return 0.0;
    }
    let divisor = ExactDivisor::new(step);
    let mut buckets = [(0u32, u64::MAX, 0u64); BUCKETS];
    let mut used = 0;
    for value in values {
        let magnitude = divisor.unsigned(distance(value));
        let index = 2 * bucket_of(magnitude) + usize::from(*value < centre);
        let (count, least, most) = &mut buckets[index];
        (*count, *least, *most) = (*count + 1, magnitude.min(*least), magnitude.max(*most));
        used = used.max(index);
    }
    let total = values.len() as f32;
    let mut bits = 0.0;
    for &(count, least, most) in buckets[..=used].iter().filter(|bucket| bucket.0 > 0) {
        let width = if most < 16 { 1.0 } else { (1u64 << (most.ilog2() - 2)) as f32 };
        let seen = count as f32;
        let spread = match count {
            ..3 => width,
            _ => width.min((most - least) as f32 * (seen + 1.0) / (seen - 1.0) + 1.0),
        };
        // The constant offsets the optimism of a small sample.
        bits += seen * (total / seen * spread).log2() + 0.7;
    }
    f64::from(bits / total)
}

/// Small magnitudes have a bucket each; above them, each power of two has four.
fn bucket_of(magnitude: u64) -> usize {
    if magnitude < 16 {
        return magnitude as usize;
    }
    let exponent = magnitude.ilog2() as usize;
    exponent * 4 + (magnitude >> (exponent - 2)) as usize % 4
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uniform_noise_costs_its_width_and_a_ramp_nothing() {
        let noise: Vec<i64> =
            (0..5000i64).map(|n| (n * n * n * 7919 + n / 3) % 1021 * 30).collect();
        assert!((Cost::of(&noise).bits - 10.0).abs() < 0.5);
        let ramp = Cost::of(&(0..5000).collect::<Vec<_>>());
        assert!(ramp.prefers_delta && ramp.bits == 0.0);
    }

    #[test]
    fn exact_division_matches_division() {
        for divisor in [1, 2, 3, 100, 86_400_000_000_000] {
            for quotient in [-1000, -1, 0, 7, 99_999] {
                assert_eq!(ExactDivisor::new(divisor as u64).signed(quotient * divisor), quotient);
            }
        }
    }
}
