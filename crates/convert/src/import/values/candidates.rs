//! The types that all the values of a column seen so far could have.

use std::slice;

use arrow::datatypes::DataType;

use super::declared::{Respelt, respelt};
use super::number::{DecimalMark, Number};
use super::number_statistics::NumberStatistics;
use super::temporal::{Moment, has_iso_shape};
use super::temporal_statistics::TemporalStatistics;
use super::text_sample::TextSample;
use super::{DateOrder, NullTokens, parse_boolean};
use crate::import::InputOptions;
use crate::import::target::{Line, Misfit, Target};

/// Each reading is `None` once a value has ruled it out.
#[derive(Clone, Default)]
pub(in crate::import) struct Candidates {
    pub(super) boolean: bool,
    pub(super) point: Option<NumberStatistics>,
    pub(super) comma: Option<NumberStatistics>,
    pub(super) temporal: Option<TemporalStatistics>,
    /// Whether the values are known to be numbers, whatever their spelling.
    pub(super) certain: bool,
    /// Whether the column is text whatever it holds.
    pub(super) is_forced_text: bool,
    /// Whether only ISO 8601 is a date, as in JSON, whose strings are text unless that says otherwise.
    pub(super) needs_iso: bool,
    /// Values that fitted some reading.
    pub(super) values: u64,
    pub(super) has_null_tokens: bool,
    /// The value that ruled out the last reading.
    pub(super) misfit: Option<Box<Misfit>>,
    /// Whether that deserves a warning in any case, as beside cells that are known to be numbers.
    pub(super) is_surprising: bool,
    /// For CSV, where one odd field near the top would otherwise make a column text in silence.
    pub(super) after_misfit: Option<TextSample>,
    pub(super) check: Option<Box<TargetCheck>>,
    scratch: String,
}

/// What is noted of a column that should have some type other than text.
#[derive(Clone)]
pub(super) struct TargetCheck {
    data_type: DataType,
    stated_order: Option<DateOrder>,
    /// The first value whose meaning depends on the decimal mark or the date order.
    pub(super) first_ambiguous: Option<Misfit>,
    /// Whether the column should be integers, and holds only digits, as `01310` does too.
    pub(super) only_digits: bool,
    takes_any_spelling: bool,
    /// That of its first amount.
    currency: Option<&'static str>,
}

impl TargetCheck {
    fn respell(&mut self, text: &str) -> Option<String> {
        let is_year_first = self.stated_order.is_none_or(|order| order == DateOrder::Ymd);
        if !self.takes_any_spelling || self.data_type.is_temporal() && !is_year_first {
            return None;
        }
        let Respelt { text, currency } = respelt(text, &self.data_type)?;
        currency.is_none_or(|own| *self.currency.get_or_insert(own) == own).then_some(text)
    }
}

/// One value in the first pass.
pub(super) struct Value<'a> {
    pub(super) text: &'a str,
    line: Line<'a>,
    check: Option<&'a TargetCheck>,
}

impl Value<'_> {
    /// Notes this value in `misfit` if it is the first that the column's target cannot hold.
    pub(super) fn check(
        &self,
        misfit: &mut Option<Box<Misfit>>,
        fits: impl FnOnce(&DataType) -> bool,
    ) {
        if misfit.is_none() && self.check.is_some_and(|check| !fits(&check.data_type)) {
            *misfit = Some(Box::new(Misfit::on_line(self.line, self.text)));
        }
    }

    /// The orders in which a date may be read.
    pub(super) fn orders(&self) -> &[DateOrder] {
        let stated = self.check.and_then(|check| check.stated_order.as_ref());
        stated.map_or(&DateOrder::ALL, slice::from_ref)
    }
}

impl Candidates {
    /// For a column that is text whatever it holds.
    pub(in crate::import) fn text() -> Self {
        Self { is_forced_text: true, ..Self::default() }
    }

    /// For CSV fields, which may be anything.
    pub(in crate::import) fn fields(mark: Option<DecimalMark>) -> Self {
        Self {
            boolean: true,
            point: (mark != Some(DecimalMark::Comma)).then(NumberStatistics::default),
            comma: (mark != Some(DecimalMark::Point)).then(NumberStatistics::default),
            ..Self::strings()
        }
    }

    /// For JSON's `true` and `false`.
    pub(in crate::import) fn booleans() -> Self {
        Self { boolean: true, ..Self::default() }
    }

    /// For JSON numbers.
    pub(in crate::import) fn numbers() -> Self {
        Self { point: Some(NumberStatistics::default()), certain: true, ..Self::default() }
    }

    /// For JSON strings, which may be dates but are never numbers.
    pub(in crate::import) fn json_strings(options: &InputOptions) -> Self {
        Self { needs_iso: options.date_order.is_none(), ..Self::strings() }
    }

    /// For dates and times in any spelling.
    pub(in crate::import) fn strings() -> Self {
        Self { temporal: Some(TemporalStatistics::default()), ..Self::default() }
    }

    /// For values that should have the type of `target`, so that no other kind is tried.
    pub(in crate::import) fn of_target(
        target: &Target,
        mark: Option<DecimalMark>,
        options: &InputOptions,
    ) -> Self {
        let data_type = target.data_type().clone();
        let kind = match &data_type {
            text if text.is_string() || matches!(text, DataType::Duration(_)) => {
                return Self::text();
            }
            number if number.is_numeric() => {
                Self { boolean: false, temporal: None, ..Self::fields(mark) }
            }
            temporal if temporal.is_temporal() => Self::strings(),
            DataType::Boolean => Self::booleans(),
            _ => Self::default(),
        };
        let only_digits = data_type.is_integer();
        let stated_order = options.date_order;
        let check = TargetCheck {
            data_type,
            stated_order,
            first_ambiguous: None,
            only_digits,
            takes_any_spelling: target.is_chosen,
            currency: None,
        };
        Self { check: Some(Box::new(check)), ..kind }
    }

    /// Like [`Self::of_target`]. A date that was only found to be one is in ISO 8601 here too.
    pub(in crate::import) fn of_json_target(target: &Target, options: &InputOptions) -> Self {
        let is_dated = matches!(target.data_type(), DataType::Date32 | DataType::Timestamp(..));
        let needs_iso = is_dated && !target.is_chosen && options.date_order.is_none();
        Self { needs_iso, ..Self::of_target(target, Some(DecimalMark::Point), options) }
    }

    fn is_text(&self) -> bool {
        !self.boolean && self.point.is_none() && self.comma.is_none() && self.temporal.is_none()
    }

    /// Whether no further value can change anything.
    fn is_settled(&self) -> bool {
        let watches_digits = self.check.as_ref().is_some_and(|check| check.only_digits);
        self.is_forced_text || (self.misfit.is_some() && !watches_digits)
    }

    /// Whether there are values, and all are numbers, dates or booleans.
    pub(in crate::import) fn is_typed(&self) -> bool {
        self.values > 0 && !self.is_text()
    }

    /// Whether they are JSON numbers that no type holds.
    pub(in crate::import) fn are_untyped_numbers(&self) -> bool {
        self.certain && self.point.as_ref().is_some_and(|numbers| numbers.data_type(true).is_none())
    }

    /// Takes in a CSV field, which may be padded or stand for NULL.
    pub(in crate::import) fn observe_field(&mut self, text: &str, nulls: &NullTokens, line: Line) {
        if self.is_settled() && self.after_misfit.as_ref().is_none_or(TextSample::is_full) {
            return;
        }
        let text = text.trim_ascii();
        if nulls.contains(text) {
            self.has_null_tokens |= !text.is_empty();
            return;
        }
        self.observe(text, line);
        if self.misfit.is_some() {
            self.after_misfit.get_or_insert_default().observe(text);
        }
    }

    pub(in crate::import) fn observe(&mut self, text: &str, line: Line) {
        self.observe_with(text, line, DecimalMark::Comma);
    }

    /// Takes in a number with a decimal point, which says nothing of how the others are spelt.
    pub(in crate::import) fn observe_number(&mut self, text: &str, line: Line) {
        self.observe_with(text, line, DecimalMark::Point);
    }

    /// Has the value that made it text be named, however few came before it.
    pub(in crate::import) fn expect_warning(&mut self) {
        self.is_surprising = true;
    }

    /// `other_mark` is that of `text` if the column's is the comma.
    #[inline]
    fn observe_with(&mut self, text: &str, line: Line, other_mark: DecimalMark) {
        if self.is_settled() {
            return;
        }
        let plain = self.check.as_mut().and_then(|check| check.respell(text));
        let (written, text) = (text, plain.as_deref().unwrap_or(text));
        self.temporal.take_if(|_| self.needs_iso && !has_iso_shape(text));
        let value = Value { text, line, check: self.check.as_deref() };
        self.boolean = self.boolean && parse_boolean(text).is_some();
        self.point.take_if(|point| !point.observe(&value, DecimalMark::Point, &mut self.scratch));
        self.comma.take_if(|comma| !comma.observe(&value, other_mark, &mut self.scratch));
        self.temporal.take_if(|temporal| !temporal.observe(&value));
        if self.is_text() {
            self.misfit.get_or_insert_with(|| Box::new(Misfit::on_line(line, written)));
        } else {
            self.values += 1;
        }
        if let Some(check) = &mut self.check {
            check.only_digits = check.only_digits && text.bytes().all(|byte| byte.is_ascii_digit());
            let is_grouped =
                [&self.point, &self.comma].into_iter().flatten().any(|numbers| numbers.grouped);
            let is_unordered =
                self.temporal.as_ref().is_some_and(|dates| dates.order_matters || dates.short_year);
            if check.first_ambiguous.is_none() && (is_grouped || is_unordered) {
                check.first_ambiguous =
                    Some(Misfit { is_ambiguous: true, ..Misfit::on_line(line, text) });
            }
        }
    }

    /// Takes in JSON values of the same kind from another place. Neither has a target.
    pub(in crate::import) fn merge(&mut self, other: Self) {
        if let (Some(point), Some(other)) = (&mut self.point, &other.point) {
            point.merge(other);
        }
        self.point.take_if(|_| other.point.is_none());
        self.temporal.take_if(|dates| !other.temporal.is_some_and(|other| dates.merge(&other)));
        self.values += other.values;
        self.misfit = self.misfit.take().or(other.misfit);
        self.is_forced_text |= self.is_text() && self.misfit.is_none();
    }
}

pub(in crate::import) fn looks_like_number(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| {
        Number::parse(text.trim_ascii(), mark).is_some_and(|number| !number.is_accounting)
    })
}

/// Whether a field is more likely a value than the name of a column.
pub(in crate::import) fn looks_like_data(text: &str) -> bool {
    let text = text.trim_ascii();
    let is_code = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    is_code
        || looks_like_number(text)
        || parse_boolean(text).is_some()
        || Moment::parse(text).is_some()
}
