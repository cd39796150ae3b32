//! How a file spells numbers and dates, for the columns that cannot tell by themselves.

use super::{Candidates, DateOrder, DecimalMark};
use crate::import::InputOptions;

/// A decimal mark and a date order, as far as they are known.
#[derive(Clone, Copy, Default)]
pub(in crate::import) struct Conventions {
    pub(in crate::import) mark: Option<DecimalMark>,
    pub(in crate::import) order: Option<DateOrder>,
}

impl Conventions {
    pub(in crate::import) fn stated(options: &InputOptions) -> Self {
        Self { mark: options.decimal, order: options.date_order }
    }

    /// What the values of one column prove.
    pub(in crate::import) fn shown_by(candidates: &Candidates) -> Self {
        let mark = match (&candidates.point, &candidates.comma) {
            // JSON has its mark whatever the writer's country.
            _ if candidates.certain => None,
            (Some(point), None) if point.has_fraction() => Some(DecimalMark::Point),
            (None, Some(comma)) if comma.has_fraction() => Some(DecimalMark::Comma),
            _ => None,
        };
        let dates =
            candidates.temporal.as_ref().filter(|dates| dates.unordered && !dates.short_year);
        Self { mark, order: dates.and_then(|dates| unanimous(dates.orders())) }
    }

    /// What all agree on that know.
    pub(in crate::import) fn common_to(all: impl Iterator<Item = Self> + Clone) -> Self {
        Self {
            mark: unanimous(all.clone().filter_map(|one| one.mark)),
            order: unanimous(all.filter_map(|one| one.order)),
        }
    }

    /// A mark that is unusual beside this separator proves nothing about other columns.
    pub(in crate::import) fn usual_beside(self, delimiter: Option<u8>) -> Self {
        let mark = self.mark.filter(|mark| match mark {
            DecimalMark::Point => delimiter != Some(b';'),
            DecimalMark::Comma => delimiter != Some(b','),
        });
        Self { mark, ..self }
    }

    pub(in crate::import) fn or(self, other: Self) -> Self {
        Self { mark: self.mark.or(other.mark), order: self.order.or(other.order) }
    }
}

pub(super) fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)
}
