//! Numeric lanes as unit vectors, whose dot products are their correlations.

use crate::encoding::lane::Lane;
use crate::encoding::sample::{Sample, WINDOW};

/// One value in this many, at each end, may be an outlier.
const OUTLIER_ONE_IN: usize = 50;
/// A dot product is summed in this many parts, so that its loop vectorises.
const PARTIAL_SUMS: usize = 16;

/// What a regression is run on.
#[derive(Clone, Copy)]
pub(super) enum Variable {
    Values,
    /// From row to row. They show a relation that a trend in the values would hide.
    Differences,
}

/// A numeric lane on the sample.
pub(super) struct LaneSeries {
    values: Series,
    differences: Series,
}

pub(super) struct Series {
    pub mean: f64,
    /// The Euclidean length once the mean is taken out.
    pub length: f64,
    /// Centred, and scaled to length 1. A null is 0.
    unit: Vec<f32>,
}

impl LaneSeries {
    pub(super) fn new(lane: &Lane, sample: &Sample) -> Option<Self> {
        if !lane.is_numeric {
            return None;
        }
        let values = sample.pick(|row| lane.is_valid(row).then(|| lane.all_rows[row] as f64));
        let pairs = values.chunks(WINDOW).flat_map(|window| window.windows(2));
        let differences: Vec<_> = pairs.map(|pair| Some(pair[1]? - pair[0]?)).collect();
        Some(Self { values: Series::new(&values), differences: Series::new(&differences) })
    }

    pub(super) fn of(&self, variable: Variable) -> &Series {
        match variable {
            Variable::Values => &self.values,
            Variable::Differences => &self.differences,
        }
    }
}

impl Series {
    /// Outliers are clipped (winsorised), or a few would decide every weight.
    fn new(values: &[Option<f64>]) -> Self {
        let mut present: Vec<f64> = values.iter().flatten().copied().collect();
        let count = present.len();
        if count == 0 {
            return Self { mean: 0.0, length: 0.0, unit: vec![0.0; values.len()] };
        }
        let outliers = count / OUTLIER_ONE_IN;
        let low = *present.select_nth_unstable_by(outliers, f64::total_cmp).1;
        let high = *present.select_nth_unstable_by(count - 1 - outliers, f64::total_cmp).1;
        // The slack leaves ordinary tails as they are.
        let slack = (high - low) / 2.0;
        let clip = |value: f64| value.clamp(low - slack, high + slack);
        let mean = present.iter().copied().map(clip).sum::<f64>() / count as f64;
        let centred: Vec<f64> =
            values.iter().map(|value| value.map_or(0.0, |value| clip(value) - mean)).collect();
        let length = centred.iter().map(|value| value * value).sum::<f64>().sqrt();
        let divisor = length.max(f64::MIN_POSITIVE);
        let unit = centred.iter().map(|value| (value / divisor) as f32).collect();
        Self { mean, length, unit }
    }

    /// Pearson's correlation.
    pub(super) fn correlation(&self, other: &Self) -> f64 {
        let mut sums = [0f32; PARTIAL_SUMS];
        let (a, a_rest) = self.unit.as_chunks::<PARTIAL_SUMS>();
        let (b, b_rest) = other.unit.as_chunks::<PARTIAL_SUMS>();
        for (a, b) in a.iter().zip(b) {
            (0..PARTIAL_SUMS).for_each(|index| sums[index] += a[index] * b[index]);
        }
        let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
        sums.into_iter().chain(rest).map(f64::from).sum()
    }
}
