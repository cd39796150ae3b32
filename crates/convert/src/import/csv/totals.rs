//! A last row of totals, which would double every sum if it were taken for a row.

use permafrost_format::{Error, Result};

use super::rows::{Row, Rows};
use crate::import::options::TOTALS;
use crate::import::summary::excerpt;
use crate::import::text::error_at;
use crate::import::values::{DecimalMark, amount_of};

const LABELS: [&str; 15] = [
    "total",
    "totals",
    "totais",
    "totales",
    "totale",
    "totaux",
    "totaal",
    "subtotal",
    "sum",
    "soma",
    "suma",
    "somme",
    "summe",
    "gesamt",
    "gesamtsumme",
];
/// As in `Grand total` and `Total geral 2021`. More are a sentence.
const MOST_WORDS: usize = 3;
const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

/// A table's last row.
#[derive(Default)]
pub(super) struct LastRow {
    pub(super) line: u64,
    pub(super) cells: Vec<String>,
}

/// What the cells of one column add up to, with one decimal mark.
struct Sum {
    column: usize,
    mark: DecimalMark,
    stated: f64,
    /// Half of the stated total's last digit, by which each cell above may have been rounded.
    rounding: f64,
    found: f64,
    magnitude: f64,
    count: u64,
}

impl LastRow {
    pub(super) fn label(&self) -> Option<&str> {
        let is_label = |cell: &&String| {
            let words = || cell.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
            words().nth(MOST_WORDS).is_none()
                && words().any(|word| LABELS.contains(&word.to_lowercase().as_str()))
        };
        self.cells.iter().find(is_label).map(String::as_str)
    }

    /// Whether one of its numbers is the sum of those above it. `rows` starts at the first row.
    pub(super) fn holds_a_sum(&self, mut rows: Rows) -> Result<bool> {
        let cells = self.cells.iter().enumerate();
        let readings = cells.flat_map(|(column, cell)| MARKS.map(|mark| (column, cell, mark)));
        let sum = |(column, cell, mark): (usize, &String, DecimalMark)| {
            let (stated, scale) = amount_of(cell, mark)?;
            let rounding = if scale == 0 { 0.0 } else { 0.5 / 10f64.powi(scale.min(99) as i32) };
            Some(Sum { column, mark, stated, rounding, found: 0.0, magnitude: 0.0, count: 0 })
        };
        let mut sums: Vec<Sum> = readings.filter_map(sum).collect();
        while let Some(row) = rows.next()?.filter(|_| !sums.is_empty()) {
            let Row::Values(record) = row else { continue };
            let cells: Vec<_> = record.fields().take_while(|_| record.line < self.line).collect();
            for sum in &mut sums {
                let cell = cells.get(sum.column).and_then(|cell| cell.as_deref());
                if let Some((value, _)) = cell.and_then(|cell| amount_of(cell, sum.mark)) {
                    sum.found += value;
                    sum.magnitude += value.abs();
                    sum.count += 1;
                }
            }
        }
        Ok(sums.iter().any(Sum::is_as_stated))
    }

    pub(super) fn refusal(&self, label: &str) -> Error {
        let message = format!(
            "the last row is labelled {} and holds the sum of those above, so as a row it would \
             double that sum; say {TOTALS} drop to leave it out, or {TOTALS} keep",
            excerpt(label)
        );
        error_at(self.line, message)
    }
}

impl Sum {
    fn is_as_stated(&self) -> bool {
        let count = self.count as f64;
        let tolerance = self.rounding * count.sqrt() * 2.0 + self.magnitude * count * f64::EPSILON;
        self.magnitude > 0.0 && (self.found - self.stated).abs() <= tolerance
    }
}
