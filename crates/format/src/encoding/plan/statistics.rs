//! What the searches know of a chunk.

use rayon::prelude::*;

use super::lookup::LookupKey;
use super::series::LaneSeries;
use crate::encoding::Column;
use crate::encoding::lane::Lane;
use crate::encoding::sample::Sample;

/// A column is compared with this many others, the nearest, so planning is linear in the width.
/// A relation between columns that lie further apart is missed.
const NEIGHBOURS: usize = 48;
/// Sums and products are tried for every pair of neighbours, so on only about this many rows.
const SMALL_SAMPLE_ROWS: usize = 24;

/// Each vector has an entry for each column.
pub(super) struct Statistics<'a> {
    /// Without the constant ones, which predict nothing.
    pub lanes: Vec<Option<&'a Lane>>,
    pub keys: Vec<Option<LookupKey>>,
    pub series: Vec<Option<LaneSeries>>,
    pub sample: Sample,
    pub thorough: bool,
}

/// A few scattered rows in which a target is valid.
pub(super) struct SmallSample {
    pub target: Vec<i64>,
    /// The numeric ones.
    pub neighbours: Vec<Neighbour>,
}

pub(super) struct Neighbour {
    pub column: usize,
    pub values: Vec<i64>,
}

impl<'a> Statistics<'a> {
    pub(super) fn new(columns: &'a [Column], rows: usize, thorough: bool) -> Self {
        let lanes: Vec<Option<&Lane>> =
            columns.iter().map(|column| column.lane().filter(|lane| !lane.is_constant())).collect();
        let sample = Sample::of(rows);
        let summarise = |lane: &Option<&Lane>| match lane {
            Some(lane) => (LookupKey::new(lane), LaneSeries::new(lane, &sample)),
            None => (None, None),
        };
        let (keys, series) = lanes.par_iter().map(summarise).unzip();
        Self { lanes, keys, series, sample, thorough }
    }

    /// The columns nearest to `target`.
    pub(super) fn near(&self, target: usize) -> impl Iterator<Item = usize> + use<> {
        let width = self.lanes.len();
        let last_start = width.saturating_sub(NEIGHBOURS + 1);
        let start = target.saturating_sub(NEIGHBOURS / 2).min(last_start);
        (start..width.min(start + NEIGHBOURS + 1)).filter(move |&column| column != target)
    }

    /// Those of them that have a lane.
    pub(super) fn neighbours(&self, target: usize) -> impl Iterator<Item = (usize, &'a Lane)> {
        self.near(target).filter_map(|column| Some((column, self.lanes[column]?)))
    }

    pub(super) fn small_sample(&self, target: usize, lane: &Lane) -> SmallSample {
        let valid = self.sample.rows.iter().copied().filter(|&row| lane.is_valid(row));
        // An odd stride does not keep to one place in the sample's windows.
        let stride = (self.sample.rows.len() / SMALL_SAMPLE_ROWS) | 1;
        let rows: Vec<usize> = valid.step_by(stride).collect();
        let pick = |lane: &Lane| rows.iter().map(|&row| lane.all_rows[row]).collect();
        let numeric = self.neighbours(target).filter(|(_, other)| other.is_numeric);
        let neighbours = numeric.map(|(column, other)| Neighbour { column, values: pick(other) });
        SmallSample { target: pick(lane), neighbours: neighbours.collect() }
    }
}

impl SmallSample {
    /// Every two neighbours, once.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (&Neighbour, &Neighbour)> {
        self.neighbours.iter().enumerate().flat_map(|(position, first)| {
            self.neighbours[position + 1..].iter().map(move |second| (first, second))
        })
    }
}
