//! PostgreSQL, over `COPY` in its text form, which every type has.
//!
//! A `connection` is made as `psql` makes it. The `reader` gives each value as the server prints it.
//! `survey` and `parse` make typed columns of those, and `print` gives the same text back, so that a
//! proof compares an archive with the server's own words.

mod connection;
mod copy;
mod loader;
mod parse;
mod print;
mod reader;
mod spelling;
mod survey;
mod tls;

use permafrost_format::{Error, ErrorExt, ErrorKind};
use tokio_postgres::error::SqlState;

pub(crate) use self::loader::load;
pub(crate) use self::reader::read;

/// Of a field: the name of its column's type, and that type's modifier if it has one.
const TYPE_KEY: &str = "permafrost.postgres.type";
const MODIFIER_KEY: &str = "permafrost.postgres.typmod";

fn failure(error: tokio_postgres::Error) -> Error {
    let Some(refusal) = error.as_db_error() else {
        let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}"));
        return Error::new(ErrorKind::Io, format!("{error}{}", cause.unwrap_or_default()));
    };
    let code = refusal.code();
    if [SqlState::T_R_SERIALIZATION_FAILURE, SqlState::T_R_DEADLOCK_DETECTED].contains(code) {
        return Error::new(
            ErrorKind::Changed,
            "another transaction has changed some of the rows; try again",
        );
    }
    let kind = match code.code().get(..2) {
        Some("22" | "23") => ErrorKind::InvalidInput,
        Some("3D") => ErrorKind::NotFound,
        Some("0A" | "25" | "42") if *code != SqlState::INSUFFICIENT_PRIVILEGE => ErrorKind::Query,
        _ => ErrorKind::Io,
    };
    let detail = refusal.detail().map(|detail| format!(". {detail}"));
    Error::new(kind, format!("{}{}", refusal.message(), detail.unwrap_or_default()))
}
