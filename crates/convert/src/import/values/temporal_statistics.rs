//! What the dates and times of a column need.

use arrow::datatypes::{DataType, TimeUnit};

use super::candidates::Value;
use super::temporal::{DateOrder, Moment, NANOS_PER_SECOND, ticks_per_second};
use crate::import::target::Misfit;

/// Days either side of 1970 that nanoseconds in an `i64` surely reach.
const NANOSECOND_DAYS: i64 = 106_749;

#[derive(Clone, Default)]
pub(super) struct TemporalStatistics {
    /// By [`DateOrder::ALL`], whether some value is no date in that order.
    ruled_out: [bool; 3],
    /// Whether some value's spelling leaves the order open.
    pub(super) unordered: bool,
    /// Whether some value is two different dates, by day first and by month first.
    pub(super) order_matters: bool,
    pub(super) short_year: bool,
    pub(super) mixed_offsets: bool,
    /// Whether the first value had a date, and its offset.
    first: Option<(bool, Option<i64>)>,
    unit: Option<TimeUnit>,
    beyond_nanoseconds: bool,
    lacks_offset: bool,
    /// The first value that the column's target cannot hold.
    pub(super) misfit: Option<Box<Misfit>>,
}

impl TemporalStatistics {
    /// Returns false if `text` is not a date or time like the earlier ones.
    pub(super) fn observe(&mut self, value: &Value) -> bool {
        let Some(moment) = Moment::parse(value.text) else { return false };
        value.check(&mut self.misfit, |target| moment.fits(target, value.orders()));
        self.lacks_offset |= moment.offset.is_none();
        let (dated, offset) = *self.first.get_or_insert((moment.date.is_some(), moment.offset));
        self.mixed_offsets |= offset != moment.offset;
        self.unit = self.unit.max(moment.time.map(coarsest_unit));
        let Some(date) = moment.date else { return !dated };
        self.short_year |= date.short_year;
        let days = match date.order {
            Some(order) => [date.days(order); 3],
            None => DateOrder::ALL.map(|order| date.days(order)),
        };
        self.unordered |= date.order.is_none();
        self.order_matters |= days[0] != days[1];
        for (ruled_out, days) in self.ruled_out.iter_mut().zip(days) {
            *ruled_out |= days.is_none();
        }
        if days.iter().flatten().any(|days| days.abs() > NANOSECOND_DAYS) {
            self.beyond_nanoseconds |=
                self.orders().any(|order| moment.ticks(order, NANOS_PER_SECOND).is_none());
        }
        dated && self.ruled_out.contains(&false)
    }

    /// Takes in the values of another column. Returns false if they are not like these.
    pub(super) fn merge(&mut self, other: &Self) -> bool {
        let Some((other_dated, other_offset)) = other.first else { return true };
        let (dated, offset) = *self.first.get_or_insert((other_dated, other_offset));
        for (ruled_out, other) in self.ruled_out.iter_mut().zip(other.ruled_out) {
            *ruled_out |= other;
        }
        self.unordered |= other.unordered;
        self.order_matters |= other.order_matters;
        self.short_year |= other.short_year;
        self.mixed_offsets |= other.mixed_offsets || offset != other_offset;
        self.unit = self.unit.max(other.unit);
        self.beyond_nanoseconds |= other.beyond_nanoseconds;
        self.lacks_offset |= other.lacks_offset;
        dated == other_dated && self.ruled_out.contains(&false)
    }

    /// The orders in which every value is a date.
    pub(super) fn orders(&self) -> impl Iterator<Item = DateOrder> + use<> {
        let orders = DateOrder::ALL.into_iter().zip(self.ruled_out);
        orders.filter_map(|(order, ruled_out)| (!ruled_out).then_some(order))
    }

    /// Mixed offsets get UTC, which keeps the instants.
    pub(super) fn data_type(&self) -> Option<DataType> {
        let (dated, offset) = match self.first? {
            _ if self.mixed_offsets && self.lacks_offset => return None,
            (dated, _) if self.mixed_offsets => (dated, Some(0)),
            first => first,
        };
        Some(match self.unit {
            None => DataType::Date32,
            Some(unit @ (TimeUnit::Second | TimeUnit::Millisecond)) if !dated => {
                DataType::Time32(unit)
            }
            Some(unit) if !dated => DataType::Time64(unit),
            Some(TimeUnit::Nanosecond) if self.beyond_nanoseconds => return None,
            Some(unit) => DataType::Timestamp(unit, offset.map(|offset| zone_name(offset).into())),
        })
    }
}

fn coarsest_unit(nanos: i64) -> TimeUnit {
    [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond]
        .into_iter()
        .find(|&unit| nanos % (NANOS_PER_SECOND / ticks_per_second(unit)) == 0)
        .unwrap_or(TimeUnit::Nanosecond)
}

fn zone_name(offset: i64) -> String {
    if offset == 0 {
        return "UTC".to_owned();
    }
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}
