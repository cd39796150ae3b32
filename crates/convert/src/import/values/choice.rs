//! Turns the candidates of a whole column into its type, and explains the choice.

use arrow::datatypes::DataType;

use super::number_statistics::NumberStatistics;
use super::temporal_statistics::TemporalStatistics;
use super::{Candidates, DateOrder, DecimalMark};
use crate::import::summary::{excerpt, name_columns};
use crate::import::{InputOptions, InputSummary};

/// After this many values of one type, a value that makes the column text deserves a warning.
const SURPRISING_MISFIT: u64 = 3;
const AMBIGUOUS_MARK: &str =
    "a mark as in 1.234 may be for decimals or for thousands; settle it with --decimal . or ,";

/// A type, and the conventions by which text is converted to it.
#[derive(Clone)]
pub(in crate::import) struct ColumnType {
    pub(in crate::import) data_type: DataType,
    pub(super) mark: DecimalMark,
    pub(super) order: DateOrder,
}

impl ColumnType {
    pub(in crate::import) fn plain(data_type: DataType) -> Self {
        Self { data_type, mark: DecimalMark::Point, order: DateOrder::Ymd }
    }
}

/// Remarks on columns, gathered so that each is made once however many columns it concerns.
#[derive(Default)]
pub(in crate::import) struct Remarks {
    guesses: Vec<(String, Vec<String>)>,
    kept_as_text: Vec<(String, Vec<String>)>,
    misfits: Vec<String>,
}

impl Remarks {
    fn add(remarks: &mut Vec<(String, Vec<String>)>, remark: &str, column: &str) {
        match remarks.iter_mut().find(|(known, _)| known == remark) {
            Some((_, columns)) => columns.push(column.to_owned()),
            None => remarks.push((remark.to_owned(), vec![column.to_owned()])),
        }
    }

    fn guess(&mut self, column: &str, remark: &str) {
        Self::add(&mut self.guesses, remark, column);
    }

    pub(in crate::import) fn keep_as_text(&mut self, column: &str, reason: &str) {
        Self::add(&mut self.kept_as_text, reason, column);
    }

    pub(in crate::import) fn write_to(self, summary: &mut InputSummary) {
        let named = |columns: Vec<String>| {
            name_columns(&columns.iter().map(String::as_str).collect::<Vec<_>>())
        };
        for (remark, columns) in self.guesses {
            summary.guesses.push(format!("{}: {remark}", named(columns)));
        }
        for (reason, columns) in self.kept_as_text {
            summary.warnings.push(format!("{} kept as text: {reason}", named(columns)));
        }
        summary.warnings.extend(self.misfits);
    }
}

/// How a file spells numbers and dates, for the columns that cannot tell by themselves.
pub(in crate::import) struct Conventions {
    stated_mark: Option<DecimalMark>,
    stated_order: Option<DateOrder>,
    shown_mark: Option<DecimalMark>,
    shown_order: Option<DateOrder>,
}

/// The type of a column, or why it must stay text.
type TypeOrReason = Result<ColumnType, &'static str>;

impl Conventions {
    pub(in crate::import) fn stated(options: &InputOptions) -> Self {
        let (stated_mark, stated_order) = (options.decimal, options.date_order);
        Self { stated_mark, stated_order, shown_mark: None, shown_order: None }
    }

    /// Adopts what the unambiguous columns agree on.
    pub(in crate::import) fn learn(
        mut self,
        all_candidates: &[Candidates],
        delimiter: Option<u8>,
    ) -> Self {
        let marks = all_candidates.iter().filter_map(|candidates| {
            match (&candidates.point, &candidates.comma) {
                (Some(point), None) if point.has_fraction() => Some(DecimalMark::Point),
                (None, Some(comma)) if comma.has_fraction() => Some(DecimalMark::Comma),
                _ => None,
            }
        });
        // A mark that is unusual beside this separator proves nothing about other columns.
        self.shown_mark = unanimous(marks).filter(|mark| match mark {
            DecimalMark::Point => delimiter != Some(b';'),
            DecimalMark::Comma => delimiter != Some(b','),
        });
        let dates = all_candidates.iter().filter_map(|candidates| candidates.temporal.as_ref());
        let unordered = dates.filter(|dates| dates.unordered && !dates.short_year);
        self.shown_order = unanimous(unordered.filter_map(|dates| unanimous(dates.orders())));
        self
    }

    pub(in crate::import) fn type_of(
        &self,
        candidates: &Candidates,
        column: &str,
        remarks: &mut Remarks,
    ) -> ColumnType {
        let text = ColumnType::plain(DataType::Utf8);
        if let Some((line, value)) = &candidates.misfit {
            if candidates.values >= SURPRISING_MISFIT {
                remarks.misfits.push(format!(
                    "column {} kept as text: line {line} holds {value}, unlike the values above \
                     (--null-values, if that means a missing value)",
                    excerpt(column)
                ));
            }
            return text;
        }
        let chosen = match &candidates.temporal {
            _ if candidates.values == 0 => return text,
            _ if candidates.boolean => Ok(ColumnType::plain(DataType::Boolean)),
            Some(temporal) => self.temporal_type(temporal, column, remarks),
            None => self.number_type(candidates, column, remarks),
        };
        if chosen.is_ok() && candidates.has_null_tokens {
            remarks.guess(column, "NA and the like are NULL (--null-values)");
        }
        chosen.inspect_err(|reason| remarks.keep_as_text(column, reason)).unwrap_or(text)
    }

    fn number_type(
        &self,
        candidates: &Candidates,
        column: &str,
        remarks: &mut Remarks,
    ) -> TypeOrReason {
        let (mark, numbers) = self.choose_mark(candidates)?;
        let stated = self.stated_mark.is_some();
        if numbers.spaced && !numbers.has_fraction() && !stated {
            return Err("digits with spaces may be codes; --decimal makes them numbers");
        }
        let data_type = numbers
            .data_type(candidates.certain)
            .ok_or("no number type holds every value as it is written")?;
        if numbers.apostrophes {
            remarks.guess(column, "apostrophes mark thousands (--text-columns)");
        }
        match mark {
            _ if stated => {}
            DecimalMark::Comma if numbers.has_fraction() || numbers.grouped => {
                remarks.guess(column, "',' marks decimals and '.' thousands (--decimal)");
            }
            DecimalMark::Point if numbers.grouped => {
                remarks.guess(column, "'.' marks decimals and ',' thousands (--decimal)");
            }
            DecimalMark::Point if numbers.has_fraction() && candidates.comma.is_some() => {
                remarks.guess(column, "'.' marks decimals, as in other columns (--decimal)");
            }
            _ => {}
        }
        Ok(ColumnType { mark, ..ColumnType::plain(data_type) })
    }

    fn choose_mark<'a>(
        &self,
        candidates: &'a Candidates,
    ) -> Result<(DecimalMark, &'a NumberStatistics), &'static str> {
        let known = self.stated_mark.or(self.shown_mark);
        match (&candidates.point, &candidates.comma) {
            (Some(point), None) => Ok((DecimalMark::Point, point)),
            (Some(point), Some(comma))
                if known == Some(DecimalMark::Point) || !(point.grouped || comma.grouped) =>
            {
                Ok((DecimalMark::Point, point))
            }
            (_, Some(comma)) if known == Some(DecimalMark::Comma) => {
                Ok((DecimalMark::Comma, comma))
            }
            // Without a fraction, 192.168.100.200 is no proof of a number.
            (None, Some(comma)) if comma.has_fraction() => Ok((DecimalMark::Comma, comma)),
            _ => Err(AMBIGUOUS_MARK),
        }
    }

    fn temporal_type(
        &self,
        dates: &TemporalStatistics,
        column: &str,
        remarks: &mut Remarks,
    ) -> TypeOrReason {
        if dates.mixed_offsets {
            return Err("its times have different zone offsets, which one type would lose");
        }
        let data_type = dates.data_type().ok_or("no timestamp type holds every value")?;
        if dates.short_year && self.stated_order.is_none() {
            return Err("two-digit years hide the century; --date-order reads them as 1969-2068");
        }
        let fits = |order: &DateOrder| dates.orders().any(|possible| possible == *order);
        let order = match self.stated_order {
            _ if !dates.unordered => DateOrder::Ymd,
            Some(order) => Some(order).filter(fits).ok_or("some dates do not fit --date-order")?,
            None if !dates.order_matters => DateOrder::Dmy,
            None => {
                let order = unanimous(dates.orders()).or(self.shown_order.filter(fits)).ok_or(
                    "the day or the month may come first; settle it with --date-order dmy or mdy",
                )?;
                let first = if order == DateOrder::Dmy { "day" } else { "month" };
                remarks.guess(column, &format!("dates have the {first} first (--date-order)"));
                order
            }
        };
        if let DataType::Timestamp(_, Some(zone)) = &data_type
            && &**zone != "UTC"
        {
            remarks.guess(column, &format!("{zone} is the offset of a time zone (--text-columns)"));
        }
        if dates.short_year {
            remarks.guess(column, "two-digit years are 1969-2068 (--text-columns)");
        }
        Ok(ColumnType { order, ..ColumnType::plain(data_type) })
    }
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)
}
