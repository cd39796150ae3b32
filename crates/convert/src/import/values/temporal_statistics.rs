//! What the dates and times of a column need.

use arrow::datatypes::{DataType, TimeUnit};

use super::temporal::{DateOrder, Moment, NANOS_PER_SECOND};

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
}

impl TemporalStatistics {
    /// Returns false if `text` is not a date or time like the earlier ones.
    pub(super) fn observe(&mut self, text: &str) -> bool {
        let Some(moment) = Moment::parse(text) else { return false };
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

    /// The orders in which every value is a date.
    pub(super) fn orders(&self) -> impl Iterator<Item = DateOrder> + use<> {
        let orders = DateOrder::ALL.into_iter().zip(self.ruled_out);
        orders.filter_map(|(order, ruled_out)| (!ruled_out).then_some(order))
    }

    pub(super) fn data_type(&self) -> Option<DataType> {
        let (dated, offset) = self.first?;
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

pub(super) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

fn zone_name(offset: i64) -> String {
    if offset == 0 {
        return "UTC".to_owned();
    }
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}
