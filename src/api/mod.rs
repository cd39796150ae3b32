//! A function for each command: thin doors to the layers below.

mod add;
mod database;
mod diff;
mod export;
mod freeze;
mod inspect;
mod originals;
mod progress;
mod rekey;
mod repair;
mod retrieve;
mod source;
mod unfreeze;
mod upkeep;

pub use add::{AddOptions, AddReport, AddedFile, add};
use datafusion::prelude::SessionContext;
use permafrost_core::store::{Access, Location, Place};
use permafrost_core::table::Table;
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, Result};

use crate::sql::input::STANDARD_STREAM;
use crate::sql::{place, read_options, table_at};

pub use diff::{DiffOptions, diff};
pub use export::{ExportOptions, unfreeze_to};
pub use freeze::{
    FreezeFileOptions, FreezeReport, freeze, freeze_file, freeze_files, freeze_stream,
};
pub use inspect::{SalvageOptions, VerifyOptions, audit, audit_all, audit_each, salvage, verify};
pub use originals::{
    CheckOptions, CheckedFile, ExtractOptions, ExtractedFile, Held, check, extract,
};
pub use progress::{Progress, Stage};
pub use rekey::{RekeyOptions, RekeyReport, rekey};
pub use repair::{RepairOptions, repair};
pub use retrieve::{RetrieveOptions, RetrieveReport, RetrievedFile, retrieve};
pub use unfreeze::{Filter, UnfreezeOptions, unfreeze};
pub use upkeep::{ExpiredFile, PruneOptions, PruneReport, compact, prune};

/// The table at a path, folder, glob or URL.
fn table(ctx: &SessionContext, location: &str) -> Result<Table> {
    table_at(&ctx.runtime_env(), &Location::parse(location)?)
}

/// The session's options for reading, under those that a call gives.
fn session_read(ctx: &SessionContext, own: &ReadOptions) -> ReadOptions {
    read_options(ctx.copied_config().options(), own)
}

/// Where to write what is made from the archives at `input`, so that it is no more readable than they.
async fn place_for_rows_of(ctx: &SessionContext, input: &str, output: &Location) -> Result<Place> {
    let mut place = place(&ctx.runtime_env(), output)?;
    let input = table(ctx, input)?;
    if place.local_path.is_some() && input.place().local_path.is_some() {
        let members = input.survey().await?.members;
        place.access = Access::common_to(members.iter().map(|member| member.object.access()));
    }
    Ok(place)
}

/// Refuses an output that is one of its own inputs, under any spelling and even with `overwrite`.
async fn check_distinct(ctx: &SessionContext, input: &str, output: &Location) -> Result<()> {
    let identity = |location: &Location| {
        let url = location.url();
        let path = url.to_file_path().ok().filter(|_| url.scheme() == "file");
        path.and_then(|path| path.canonicalize().ok()).ok_or(url)
    };
    let mut inputs = vec![if input == STANDARD_STREAM { "/dev/stdin" } else { input }.to_owned()];
    if let Some(many) = Location::parse(input).ok().filter(|it| it.has_globs() || it.is_folder()) {
        let listed = table_at(&ctx.runtime_env(), &many)?.members().await?;
        inputs.extend(listed.into_iter().map(|file| file.object.name));
    }
    let mut inputs = inputs.iter().filter_map(|input| Location::parse_literal(input).ok());
    let target = identity(output);
    if inputs.any(|input| identity(&input) == target) {
        return Err(Error::option("the output would replace its own input; name another output")
            .in_file(output));
    }
    Ok(())
}
