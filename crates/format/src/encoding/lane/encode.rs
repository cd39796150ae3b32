//! Writing a lane alone, or what a prediction leaves of it.

use std::borrow::Cow;

use super::ranks::count_below;
use super::{Lane, NO_PREDICTION, RANKED, Ranks};
use crate::encoding::Compression;
use crate::encoding::stream::{Delta, pack, pack_with};
use crate::encoding::wire::put_varint;
use crate::error::Result;

/// What a forced predictor leaves to choose.
#[derive(Clone, Copy, Debug)]
pub(in crate::encoding) struct LaneOptions {
    pub delta: Delta,
    pub ranked: Option<bool>,
}

/// What a written lane turned out to use.
#[derive(Clone, Copy, Debug)]
pub(in crate::encoding) struct LaneSummary {
    pub delta: bool,
    /// The number of distinct values, if the lane is ranked.
    pub entries: Option<usize>,
}

impl Lane {
    /// Writes the lane without help from other columns.
    pub(in crate::encoding) fn write(
        &self,
        options: LaneOptions,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<LaneSummary> {
        let ranked = options.ranked.unwrap_or_else(|| self.own_cost().ranked);
        out.push(NO_PREDICTION | if ranked { RANKED } else { 0 });
        self.write_residuals(ranked, None, options.delta, compression, out)
    }

    pub(super) fn write_residuals(
        &self,
        ranked: bool,
        mut predicted: Option<Vec<i64>>,
        delta: Delta,
        compression: Compression,
        out: &mut Vec<u8>,
    ) -> Result<LaneSummary> {
        let mut residuals = Cow::Borrowed(&*self.valid_rows);
        let mut entries = None;
        if ranked {
            let all_distinct;
            let ranks = match self.ranks() {
                Some(ranks) => ranks,
                None => {
                    all_distinct = Ranks::of(&self.valid_rows);
                    &all_distinct
                }
            };
            put_varint(out, ranks.entries.len() as u64);
            pack(&ranks.entries, compression, out)?;
            residuals = ranks.codes.iter().map(|&code| i64::from(code)).collect();
            if let Some(predicted) = &mut predicted {
                count_below(&ranks.entries, predicted);
            }
            entries = Some(ranks.entries.len());
        }
        if let Some(mut predicted) = predicted {
            // The residuals take the place of the predictions, to save a buffer.
            for (prediction, value) in predicted.iter_mut().zip(residuals.iter()) {
                *prediction = value.wrapping_sub(*prediction);
            }
            residuals = Cow::Owned(predicted);
        }
        Ok(LaneSummary { delta: pack_with(&residuals, delta, compression, out)?, entries })
    }
}
