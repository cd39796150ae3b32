//! `freeze`, `unfreeze`, `audit`, `verify` and `salvage`: thin doors to the layers below.

mod check;
mod export;
mod freeze;
mod progress;
mod unfreeze;

pub use check::{SalvageOptions, VerifyOptions, audit, audit_all, salvage, verify};
pub use export::{ExportFormat, ExportOptions, unfreeze_to};
pub use freeze::{FreezeFileOptions, FreezeReport, freeze, freeze_file, freeze_stream};
pub use progress::{Progress, Stage};
pub use unfreeze::{Filter, UnfreezeOptions, unfreeze};

use crate::archive::Location;
use crate::error::{Error, Result};

/// Stands for standard input or output where a path is expected.
const STANDARD_STREAM: &str = "-";

/// Refuses an output that is its own input, under any spelling and even with `overwrite`.
fn check_distinct(input: &str, output: &Location) -> Result<()> {
    let identity = |location: &Location| {
        let url = location.url();
        let real = url
            .to_file_path()
            .ok()
            .filter(|_| url.scheme() == "file")
            .and_then(|path| path.canonicalize().ok());
        real.ok_or(url)
    };
    if input != STANDARD_STREAM && identity(&Location::parse_literal(input)?) == identity(output) {
        return Err(Error::option("the output would replace its own input; name another output")
            .in_file(output));
    }
    Ok(())
}
