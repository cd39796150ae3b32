//! What a comparison found.

use std::collections::BTreeMap;

use permafrost_format::Result;
use serde::Serialize;

use super::records::{Records, fields, prefix};
use super::tally::{Count, Counted};

/// The rows that are shown of each kind.
const EXAMPLES: usize = 5;

/// Values as text by their columns' names, with `None` for NULL.
type Values = BTreeMap<String, Option<String>>;

/// How two tables differ. Its JSON is what `permafrost diff --json` prints.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DiffReport {
    /// Whether they have the same columns, and each row equally often.
    pub same: bool,
    /// For source files beside archives: whether `extract` would give those very files.
    pub same_bytes: Option<bool>,
    /// The rows of the left table.
    pub left_rows: u64,
    /// The rows of the right table.
    pub right_rows: u64,
    /// The rows of the left table that have no twin on the right.
    pub only_left: u64,
    /// The rows of the right table that have no twin on the left.
    pub only_right: u64,
    /// The columns of both together, in their order. A table that lacks one has NULL there.
    pub columns: Vec<String>,
    /// The columns that only the left table has.
    pub columns_only_left: Vec<String>,
    /// The columns that only the right table has.
    pub columns_only_right: Vec<String>,
    /// The first few of the `only_left` rows.
    pub left_examples: Vec<Values>,
    /// The first few of the `only_right` rows.
    pub right_examples: Vec<Values>,
    /// With a key: the rows of `only_left` whose key one of `only_right` has.
    pub changed: Option<u64>,
    /// For each column that differs in some of those pairs, in how many.
    pub changed_columns: BTreeMap<String, u64>,
    /// The first few of those pairs.
    pub changed_examples: Vec<ChangedRow>,
}

/// Two rows that have one key and differ elsewhere.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ChangedRow {
    /// The key.
    pub key: Values,
    /// The left row, in the columns that differ.
    pub left: Values,
    /// The right row, in the same columns.
    pub right: Values,
}

/// Keeps the items with the lowest positions.
struct First<T>(Vec<(u64, T)>);

impl<T> First<T> {
    fn offer(&mut self, position: u64, item: impl FnOnce() -> T) {
        let place = self.0.partition_point(|(other, _)| *other <= position);
        if place < EXAMPLES {
            self.0.insert(place, (position, item()));
            self.0.truncate(EXAMPLES);
        }
    }
}

pub(super) struct Findings<'a> {
    records: &'a Records,
    report: DiffReport,
    unmatched: [First<Vec<u8>>; 2],
    pairs: First<[Vec<u8>; 2]>,
    /// For each field of a record, the pairs that differ in it.
    changes: Vec<u64>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(
        records: &'a Records,
        [left_rows, right_rows]: [u64; 2],
        has_key: bool,
    ) -> Self {
        Self {
            records,
            report: DiffReport {
                left_rows,
                right_rows,
                changed: has_key.then_some(0),
                ..Default::default()
            },
            unmatched: [First(Vec::new()), First(Vec::new())],
            pairs: First(Vec::new()),
            changes: vec![0; records.columns.len()],
        }
    }

    pub(super) fn add_unmatched(&mut self, record: &[u8], count: Count) {
        let is_right = count.surplus < 0;
        *if is_right { &mut self.report.only_right } else { &mut self.report.only_left } +=
            count.surplus.unsigned_abs();
        self.unmatched[usize::from(is_right)].offer(count.position, || record.to_vec());
    }

    /// `unmatched` holds all the records of each of its keys. Those of one key pair up in their order.
    pub(super) fn pair_by_key(&mut self, mut unmatched: Vec<Counted>) {
        let key_fields = self.records.key_fields;
        unmatched.sort_unstable_by(|(a, own), (b, other)| {
            (prefix(a, key_fields), own.position).cmp(&(prefix(b, key_fields), other.position))
        });
        for group in
            unmatched.chunk_by(|(a, _), (b, _)| prefix(a, key_fields) == prefix(b, key_fields))
        {
            let side = |sign: i64| {
                let own = group.iter().filter(move |(_, count)| count.surplus.signum() == sign);
                own.flat_map(|counted| {
                    std::iter::repeat_n(counted, counted.1.surplus.unsigned_abs() as usize)
                })
            };
            for ((left, count), (right, _)) in side(1).zip(side(-1)) {
                self.report.changed = self.report.changed.map(|changed| changed + 1);
                for (changes, (own, other)) in
                    self.changes.iter_mut().zip(fields(left).zip(fields(right)))
                {
                    *changes += u64::from(own != other);
                }
                self.pairs.offer(count.position, || [left.to_vec(), right.to_vec()]);
            }
        }
    }

    fn show(&self, record: &[u8], is_shown: impl Fn(usize) -> bool) -> Result<Values> {
        let shown = self
            .records
            .columns
            .iter()
            .zip(fields(record))
            .enumerate()
            .filter(|(field, _)| is_shown(*field));
        shown.map(|(_, (column, field))| Ok((column.name.clone(), column.show(field)?))).collect()
    }

    fn show_pair(&self, [left, right]: &[Vec<u8>; 2]) -> Result<ChangedRow> {
        let differs =
            Vec::from_iter(fields(left).zip(fields(right)).map(|(own, other)| own != other));
        Ok(ChangedRow {
            key: self.show(left, |field| field < self.records.key_fields)?,
            left: self.show(left, |field| differs[field])?,
            right: self.show(right, |field| differs[field])?,
        })
    }

    pub(super) fn into_report(self) -> Result<DiffReport> {
        let examples = |side: usize| {
            self.unmatched[side]
                .0
                .iter()
                .map(|(_, record)| self.show(record, |_| true))
                .collect::<Result<_>>()
        };
        let by_position = BTreeMap::from_iter(
            self.records.columns.iter().map(|column| (column.position, column.name.clone())),
        );
        let changes =
            self.records.columns.iter().zip(&self.changes).filter(|(_, count)| **count > 0);
        Ok(DiffReport {
            same: self.report.only_left + self.report.only_right == 0,
            columns: by_position.into_values().collect(),
            left_examples: examples(0)?,
            right_examples: examples(1)?,
            changed_columns: changes.map(|(column, count)| (column.name.clone(), *count)).collect(),
            changed_examples: self
                .pairs
                .0
                .iter()
                .map(|(_, pair)| self.show_pair(pair))
                .collect::<Result<_>>()?,
            ..self.report.clone()
        })
    }
}
