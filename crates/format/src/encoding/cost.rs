//! What a stream of integers would cost, judged from a sample instead of by compressing it.

use super::divisor::{ExactDivisor, common_divisor};
use super::sample::{Sample, WINDOW, rough_median};

/// Differences take one more pass to decode, so they must cost less than this share of the
/// plain values' bits, and save [`DELTA_MARGIN_BITS`] on top.
const DELTA_MAX_SHARE: f64 = 0.985;
const DELTA_MARGIN_BITS: f64 = 0.02;
/// Fewer values have too few differences to judge by.
const DELTA_MIN_VALUES: usize = 4;

/// Magnitudes below this have a bucket each.
const EXACT_MAGNITUDES: u64 = 16;
/// Above them, each power of two is cut into `2^SPLIT_BITS` buckets. Finer ones would follow the
/// distribution better, but hold too few of a sample's values.
const SPLIT_BITS: u32 = 2;
/// For every power of two, on either side of the median.
const BUCKETS: usize = 2 * (64 << SPLIT_BITS);
/// A sample's entropy understates its source's by about `1 / (2 ln 2)` bits in all for each
/// bucket in use: the Miller-Madow correction.
const BIAS_BITS_PER_BUCKET: f32 = 0.7;

#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    /// Bits a value.
    pub bits: f64,
    /// Whether that is the cost of differences rather than of the values.
    pub prefers_delta: bool,
}

impl Cost {
    pub(super) fn of(values: &[i64]) -> Self {
        Self::of_windows(&Sample::of(values.len()).pick(|row| values[row]))
    }

    /// `sample` holds the values that a [`Sample`] has picked.
    pub(super) fn of_windows(sample: &[i64]) -> Self {
        let plain = entropy(sample);
        if plain == 0.0 || sample.len() < DELTA_MIN_VALUES {
            return Self { bits: plain, prefers_delta: false };
        }
        let mut differences = Vec::with_capacity(sample.len());
        for window in sample.chunks(WINDOW) {
            differences.extend(window.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])));
        }
        let delta = entropy(&differences);
        let prefers_delta = delta < plain * DELTA_MAX_SHARE - DELTA_MARGIN_BITS;
        Self { bits: if prefers_delta { delta } else { plain }, prefers_delta }
    }
}

/// Bits a value for a coder that names a value's bucket, and then its place in the bucket.
///
/// The buckets are those of a log-linear histogram of the distances from the median.
fn entropy(values: &[i64]) -> f64 {
    let centre = rough_median(values);
    let distance = |value: &i64| value.wrapping_sub(centre).unsigned_abs();
    let step = common_divisor(values.iter().map(distance));
    if step == 0 {
        return 0.0;
    }
    let divisor = ExactDivisor::new(step);
    let mut buckets = [Bucket::EMPTY; BUCKETS];
    let mut last_used = 0;
    for value in values {
        let magnitude = divisor.unsigned(distance(value));
        let index = 2 * bucket_of(magnitude) + usize::from(*value < centre);
        buckets[index].add(magnitude);
        last_used = last_used.max(index);
    }
    let total = values.len() as f32;
    let mut bits = 0.0;
    for bucket in buckets[..=last_used].iter().filter(|bucket| bucket.count > 0) {
        let count = bucket.count as f32;
        let bits_each = (total / count * bucket.places()).log2();
        bits += count * bits_each + BIAS_BITS_PER_BUCKET;
    }
    f64::from(bits / total)
}

fn bucket_of(magnitude: u64) -> usize {
    if magnitude < EXACT_MAGNITUDES {
        return magnitude as usize;
    }
    let exponent = magnitude.ilog2();
    let part = (magnitude >> (exponent - SPLIT_BITS)) % (1 << SPLIT_BITS);
    ((exponent as usize) << SPLIT_BITS) + part as usize
}

#[derive(Clone, Copy)]
struct Bucket {
    count: u32,
    least: u64,
    most: u64,
}

impl Bucket {
    const EMPTY: Self = Self { count: 0, least: u64::MAX, most: 0 };

    fn add(&mut self, magnitude: u64) {
        self.count += 1;
        self.least = self.least.min(magnitude);
        self.most = self.most.max(magnitude);
    }

    /// Among how many places its values seem to fall.
    fn places(&self) -> f32 {
        let width = match self.most {
            ..EXACT_MAGNITUDES => 1.0,
            most => (1u64 << (most.ilog2() - SPLIT_BITS)) as f32,
        };
        // One or two values may lie close together by chance.
        if self.count < 3 {
            return width;
        }
        // On average, n uniform draws cover (n - 1) / (n + 1) of their range.
        let count = self.count as f32;
        let range = (self.most - self.least) as f32 * (count + 1.0) / (count - 1.0);
        width.min(range + 1.0)
    }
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
}
