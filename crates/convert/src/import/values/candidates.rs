//! The types that all the values of a column seen so far could have.

use super::number::{DecimalMark, Number};
use super::number_statistics::NumberStatistics;
use super::temporal::Moment;
use super::temporal_statistics::TemporalStatistics;
use super::{NullTokens, parse_boolean};
use crate::import::summary::excerpt;

/// Each reading is `None` once a value has ruled it out.
#[derive(Clone, Default)]
pub(in crate::import) struct Candidates {
    pub(super) boolean: bool,
    pub(super) point: Option<NumberStatistics>,
    pub(super) comma: Option<NumberStatistics>,
    pub(super) temporal: Option<TemporalStatistics>,
    /// Whether the values are known to be numbers, whatever their spelling.
    pub(super) certain: bool,
    /// Values that fitted some reading.
    pub(super) values: u64,
    pub(super) has_null_tokens: bool,
    /// The line and the value that ruled out the last reading.
    pub(super) misfit: Option<(u64, String)>,
    scratch: String,
}

impl Candidates {
    /// For a column that is text whatever it holds.
    pub(in crate::import) fn text() -> Self {
        Self::default()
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

    /// For JSON numbers.
    pub(in crate::import) fn numbers() -> Self {
        Self { point: Some(NumberStatistics::default()), certain: true, ..Self::default() }
    }

    /// For JSON strings, which may be dates but are never numbers.
    pub(in crate::import) fn strings() -> Self {
        Self { temporal: Some(TemporalStatistics::default()), ..Self::default() }
    }

    fn is_text(&self) -> bool {
        !self.boolean && self.point.is_none() && self.comma.is_none() && self.temporal.is_none()
    }

    /// Takes in a CSV field, which may be padded or stand for NULL.
    pub(in crate::import) fn observe_field(&mut self, text: &str, nulls: &NullTokens, line: u64) {
        if self.is_text() {
            return;
        }
        let text = text.trim_ascii();
        if nulls.contains(text) {
            self.has_null_tokens |= !text.is_empty();
        } else {
            self.observe(text, line);
        }
    }

    pub(in crate::import) fn observe(&mut self, text: &str, line: u64) {
        if self.is_text() {
            return;
        }
        self.boolean = self.boolean && parse_boolean(text).is_some();
        self.point.take_if(|point| !point.observe(text, DecimalMark::Point, &mut self.scratch));
        self.comma.take_if(|comma| !comma.observe(text, DecimalMark::Comma, &mut self.scratch));
        self.temporal.take_if(|temporal| !temporal.observe(text));
        if self.is_text() {
            self.misfit = Some((line, excerpt(text)));
        } else {
            self.values += 1;
        }
    }
}

pub(in crate::import) fn looks_like_number(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma]
        .into_iter()
        .any(|mark| Number::parse(text.trim_ascii(), mark).is_some())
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
