//! Turns the candidates of a whole column into its type, and explains the choice.

use arrow::datatypes::DataType;
use permafrost_format::{Error, ErrorExt, Result};

use super::conventions::unanimous;
use super::temporal_statistics::TemporalStatistics;
use super::{Candidates, Conventions, DateOrder, DecimalMark, NumberStatistics, Remarks};
use crate::import::target::{Misfit, Target};

/// After this many values of one type, a value that makes the column text deserves a warning.
const SURPRISING_MISFIT: u64 = 3;
const AMBIGUOUS_MARK: &str =
    "a mark as in 1.234 may be for decimals or for thousands; settle it with --decimal . or ,";
const AMBIGUOUS_ORDER: &str =
    "the day or the month may come first; settle it with --date-order dmy or mdy";
pub(in crate::import) const NO_NUMBER_TYPE: &str =
    "no number type holds every value as it is written";

/// A type, and the conventions by which text is converted to it.
#[derive(Clone)]
pub(in crate::import) struct ColumnType {
    pub(in crate::import) data_type: DataType,
    /// Only those that some value depends on.
    pub(in crate::import) conventions: Conventions,
}

impl ColumnType {
    pub(in crate::import) fn plain(data_type: DataType) -> Self {
        Self { data_type, conventions: Conventions::default() }
    }
}

/// What one file's values in a column turned out to be.
pub(in crate::import) struct Choice {
    pub(in crate::import) column: ColumnType,
    pub(in crate::import) has_values: bool,
    /// Whether it is text that stating the conventions might make something else.
    pub(in crate::import) is_doubtful: bool,
    /// What the values need, if they are numbers without a target.
    pub(in crate::import) numbers: Option<NumberStatistics>,
}

impl Choice {
    fn of(column: ColumnType) -> Self {
        Self { column, has_values: true, is_doubtful: false, numbers: None }
    }

    fn text() -> Self {
        Self::of(ColumnType::plain(DataType::Utf8))
    }
}

/// Why a column stays text.
type Reason = &'static str;

/// Chooses the type of one column.
pub(in crate::import) struct Chooser<'a> {
    pub(in crate::import) column: &'a str,
    pub(in crate::import) target: Option<&'a Target>,
    pub(in crate::import) stated: Conventions,
    /// What other columns, other files or existing archives have shown.
    pub(in crate::import) shown: Conventions,
    pub(in crate::import) remarks: &'a mut Remarks,
}

impl Chooser<'_> {
    pub(in crate::import) fn choose(mut self, candidates: &Candidates) -> Result<Choice> {
        let target_type = self.target.map_or(DataType::Utf8, |target| target.data_type().clone());
        if candidates.is_forced_text {
            return Ok(Choice::of(ColumnType::plain(target_type)));
        }
        if candidates.values == 0 && candidates.misfit.is_none() {
            return Ok(Choice { has_values: false, ..Choice::of(ColumnType::plain(target_type)) });
        }
        let choice = match self.target {
            Some(target) => self.fit(candidates, target)?,
            None => self.infer(candidates),
        };
        if candidates.needs_iso && !choice.column.data_type.is_string() {
            self.guess("strings in ISO 8601 are dates or timestamps (--text-columns)");
        }
        if candidates.has_null_tokens && !choice.column.data_type.is_string() {
            self.guess("NA and the like are NULL (--null-values)");
        }
        Ok(choice)
    }

    fn guess(&mut self, remark: &str) {
        self.remarks.guess(self.column, remark);
    }

    fn infer(&mut self, candidates: &Candidates) -> Choice {
        if let Some(misfit) = &candidates.misfit {
            if candidates.values >= SURPRISING_MISFIT {
                self.remarks.misfit(self.column, misfit, "the values above");
            } else if candidates.is_surprising {
                self.remarks.misfit(self.column, misfit, "other cells");
            } else if let Some(rest) = &candidates.after_misfit {
                if rest.is_mostly_typed(candidates.values) {
                    self.remarks.misfit(self.column, misfit, "most other values");
                } else if rest.is_mostly_amounts() {
                    let reason = "its numbers have a currency or a unit beside them";
                    self.remarks.keep_as_text(self.column, reason);
                }
            }
            return Choice::text();
        }
        let chosen = match &candidates.temporal {
            _ if candidates.boolean => Ok(Choice::of(ColumnType::plain(DataType::Boolean))),
            Some(dates) => self.infer_temporal(dates),
            None => self.infer_number(candidates),
        };
        chosen.unwrap_or_else(|reason| {
            self.remarks.keep_as_text(self.column, reason);
            Choice { is_doubtful: !candidates.certain, ..Choice::text() }
        })
    }

    fn infer_number(&mut self, candidates: &Candidates) -> Result<Choice, Reason> {
        let (mark, numbers) = self.choose_mark(candidates)?;
        if numbers.accounting {
            return Err("(5) or 5- may be a code or a negative number; --types makes it a number");
        }
        if numbers.spaced && !numbers.has_fraction() && self.stated.mark.is_none() {
            return Err("digits with spaces may be codes; --decimal makes them numbers");
        }
        let data_type = numbers.data_type(candidates.certain).ok_or(NO_NUMBER_TYPE)?;
        let conventions = self.explain_mark(candidates, mark, numbers);
        Ok(Choice {
            numbers: Some(numbers.clone()),
            ..Choice::of(ColumnType { data_type, conventions })
        })
    }

    fn infer_temporal(&mut self, dates: &TemporalStatistics) -> Result<Choice, Reason> {
        if dates.mixed_offsets {
            return Err("its times have different zone offsets, which one type would lose");
        }
        let data_type = dates.data_type().ok_or("no timestamp type holds every value")?;
        if dates.short_year && self.stated.order.is_none() {
            return Err("two-digit years hide the century; --date-order reads them as 1969-2068");
        }
        let conventions = self.choose_order(dates)?;
        if let DataType::Timestamp(_, Some(zone)) = &data_type
            && &**zone != "UTC"
        {
            self.guess(&format!("{zone} is the offset of a time zone (--text-columns)"));
        }
        Ok(Choice::of(ColumnType { data_type, conventions }))
    }

    /// The target's type if it holds every value, and otherwise a wider one or an error.
    fn fit(&mut self, candidates: &Candidates, target: &Target) -> Result<Choice> {
        let column = self.column;
        let check = candidates.check.as_deref();
        let refuse = |misfit: Option<&Misfit>| match misfit
            .or(check.and_then(|check| check.first_ambiguous.as_ref()))
        {
            Some(misfit) => target.refuse(column, misfit),
            None => Error::internal("a column has no type, but no value is to blame"),
        };
        if let Some(misfit) = &candidates.misfit {
            if target.is_declared || !check.is_some_and(|check| check.only_digits) {
                return Err(refuse(Some(misfit)));
            }
            self.remarks
                .keep_as_text(column, "it has leading zeros, though the archives hold numbers");
            return Ok(Choice::text());
        }
        let (conventions, misfit, own_type) = match &candidates.temporal {
            _ if candidates.boolean => (Conventions::default(), None, None),
            Some(dates) => {
                let misfit = dates.misfit.as_deref();
                (self.choose_order(dates).map_err(|_| refuse(misfit))?, misfit, dates.data_type())
            }
            None => {
                let (mark, numbers) = self.choose_mark(candidates).map_err(|_| refuse(None))?;
                let conventions = self.explain_mark(candidates, mark, numbers);
                (conventions, numbers.misfit.as_deref(), numbers.type_like(target.data_type()))
            }
        };
        let data_type = match misfit {
            None => target.data_type().clone(),
            Some(_) => {
                let wider = own_type.and_then(|own| target.widened(&own));
                let wider = wider.ok_or_else(|| refuse(misfit))?;
                self.guess(&format!("widened from {} to {wider} (--types)", target.data_type()));
                wider
            }
        };
        Ok(Choice::of(ColumnType { data_type, conventions }))
    }

    fn choose_mark<'c>(
        &self,
        candidates: &'c Candidates,
    ) -> Result<(DecimalMark, &'c NumberStatistics), Reason> {
        let known = self.stated.mark.or(self.shown.mark);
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

    /// Returns the mark, if any value depends on it.
    fn explain_mark(
        &mut self,
        candidates: &Candidates,
        mark: DecimalMark,
        numbers: &NumberStatistics,
    ) -> Conventions {
        if numbers.apostrophes {
            self.guess("apostrophes mark thousands (--text-columns)");
        }
        let matters = numbers.has_fraction() || numbers.grouped;
        match mark {
            _ if self.stated.mark.is_some() || !matters => {}
            DecimalMark::Comma => self.guess("',' marks decimals and '.' thousands (--decimal)"),
            _ if numbers.grouped => self.guess("'.' marks decimals and ',' thousands (--decimal)"),
            _ if candidates.comma.is_some() => {
                self.guess("'.' marks decimals, as in other columns (--decimal)");
            }
            _ => {}
        }
        Conventions { mark: matters.then_some(mark), order: None }
    }

    /// Returns the order, if any value depends on it.
    fn choose_order(&mut self, dates: &TemporalStatistics) -> Result<Conventions, Reason> {
        let fits = |order: &DateOrder| dates.orders().any(|possible| possible == *order);
        let order = match self.stated.order {
            _ if !dates.unordered => None,
            Some(order) => {
                Some(Some(order).filter(fits).ok_or("some dates do not fit --date-order")?)
            }
            None if !dates.order_matters && !dates.short_year => None,
            None => {
                let order = unanimous(dates.orders()).or(self.shown.order.filter(fits));
                let first = match order.ok_or(AMBIGUOUS_ORDER)? {
                    DateOrder::Dmy => "day",
                    DateOrder::Mdy => "month",
                    DateOrder::Ymd => "year",
                };
                self.guess(&format!("dates have the {first} first (--date-order)"));
                order
            }
        };
        if dates.short_year {
            self.guess("two-digit years are 1969-2068 (--text-columns)");
        }
        Ok(Conventions { mark: None, order })
    }
}
