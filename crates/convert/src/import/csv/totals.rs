//! A last row of totals, which would double every sum if it were taken for a row.

use permafrost_format::{Error, ErrorExt, Result};

use super::rows::{Row, Rows};
use crate::import::options::TOTALS;
use crate::import::summary::excerpt;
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
pub(in crate::import) struct LastRow {
    pub(in crate::import) line: u64,
    pub(in crate::import) cells: Vec<String>,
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
    pub(in crate::import) fn label(&self) -> Option<&str> {
        let is_label = |cell: &&String| {
            let words = || cell.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
            words().nth(MOST_WORDS).is_none()
                && words().any(|word| LABELS.contains(&word.to_lowercase().as_str()))
        };
        self.cells.iter().find(is_label).map(String::as_str)
    }

    /// Empty sums for its numbers, to which the rows above it are then added.
    pub(in crate::import) fn sums(&self) -> Sums {
        let cells = self.cells.iter().enumerate();
        let readings = cells.flat_map(|(column, cell)| MARKS.map(|mark| (column, cell, mark)));
        let sum = |(column, cell, mark): (usize, &String, DecimalMark)| {
            let (stated, scale) = amount_of(cell, mark)?;
            let rounding = if scale == 0 { 0.0 } else { 0.5 / 10f64.powi(scale.min(99) as i32) };
            Some(Sum { column, mark, stated, rounding, found: 0.0, magnitude: 0.0, count: 0 })
        };
        Sums(readings.filter_map(sum).collect())
    }

    /// Whether one of its numbers is the sum of those above it. `rows` starts at the first row.
    pub(super) fn holds_a_sum(&self, mut rows: Rows) -> Result<bool> {
        let mut sums = self.sums();
        while let Some(row) = rows.next()?.filter(|_| !sums.0.is_empty()) {
            let Row::Values(record) = row else { continue };
            let cells: Vec<_> = record.fields().take_while(|_| record.line < self.line).collect();
            sums.add(|column| *cells.get(column)?);
        }
        Ok(sums.has_one_as_stated())
    }

    pub(in crate::import) fn refusal(place: &str, label: &str) -> Error {
        Error::input(format!(
            "{place}: the last row is labelled {} and holds the sum of those above, so as a row it \
             would double that sum; say {TOTALS} drop to leave it out, or {TOTALS} keep",
            excerpt(label)
        ))
    }
}

pub(in crate::import) struct Sums(Vec<Sum>);

impl Sums {
    /// Takes in a row, given as the `cell` of each column.
    pub(in crate::import) fn add<'a>(&mut self, cell: impl Fn(usize) -> Option<&'a str>) {
        for sum in &mut self.0 {
            if let Some((value, _)) = cell(sum.column).and_then(|cell| amount_of(cell, sum.mark)) {
                sum.found += value;
                sum.magnitude += value.abs();
                sum.count += 1;
            }
        }
    }

    pub(in crate::import) fn has_one_as_stated(&self) -> bool {
        self.0.iter().any(Sum::is_as_stated)
    }
}

impl Sum {
    fn is_as_stated(&self) -> bool {
        let count = self.count as f64;
        let tolerance = self.rounding * count.sqrt() * 2.0 + self.magnitude * count * f64::EPSILON;
        self.magnitude > 0.0 && (self.found - self.stated).abs() <= tolerance
    }
}
