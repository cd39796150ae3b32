//! Templates: values as constant text around typed fields.
//!
//! A *piece* is a literal and then a field, a *template* is a list of pieces, and each value names
//! its template. The fields of one meaning form a *lane*. Lanes are the columns of small `tables`,
//! which are encoded as any chunk is, so that one field can predict another.
//!
//! | Step | File |
//! |---|---|
//! | Cut values into tokens, and decide which are constant | `tokens` |
//! | Find the numbers, dates and addresses in a token | `fields` |
//! | Sort fields into lanes | `lanes` |
//! | List the pieces and templates | `write` |
//! | Put values together again | `read`, `print` |

mod fields;
mod lanes;
mod print;
mod read;
mod tables;
mod tokens;
mod write;

pub(super) use read::read;
pub(super) use write::write;

/// The most lanes that the format allows.
const MAX_LANES: usize = 4096;
/// Any number of so many digits fits a lane.
const MAX_DIGITS: usize = 18;

/// How much of each value is searched for fields.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Whole,
    /// What follows the first time of day is one text. Messages that recur whole are smaller so.
    FirstClock,
}

/// What a field prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    /// Nothing: the piece is its literal alone.
    None,
    Text,
    Number,
    LowerHex,
    UpperHex,
    Clock,
    Date,
    Ipv4,
}

impl Kind {
    /// In the order of their stored numbers.
    const ALL: [Self; 8] = [
        Self::None,
        Self::Text,
        Self::Number,
        Self::LowerHex,
        Self::UpperHex,
        Self::Clock,
        Self::Date,
        Self::Ipv4,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Format {
    kind: Kind,
    /// The least digits before the point. Zeros fill up to it.
    width: u8,
    /// The decimal places that a value implies.
    scale: u8,
    /// The least that are printed. Zeros at the end are dropped down to it.
    decimals: u8,
}

impl Format {
    const fn of(kind: Kind) -> Self {
        Self { kind, width: 1, scale: 0, decimals: 0 }
    }
}
