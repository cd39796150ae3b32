//! Choosing a command's output.

use std::path::Path;

use crate::{ErrorKind, audit};
use anyhow::bail;
use datafusion::prelude::SessionContext;
use permafrost_convert::is_named_as_log;

use super::{UsageError, usage};
use crate::cli::terminal::escape;

/// What a command writes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writes {
    Archive,
    OtherFormat,
}

/// Refuses an output that was given without `-o` and is likelier the second match of a glob.
pub(super) async fn check_positional(
    context: &SessionContext,
    input: &str,
    output: &str,
    writes: Writes,
) -> anyhow::Result<()> {
    // The library has a better word for an output that is its own input.
    let is_the_input = std::fs::canonicalize(input).ok() == std::fs::canonicalize(output).ok();
    if is_the_input
        || !std::fs::metadata(output).is_ok_and(|found| found.is_file() && found.len() > 0)
    {
        return Ok(());
    }
    let extension = |name: &str| Path::new(name).extension().map(|end| end.to_ascii_lowercase());
    let is_archive = async |name: &str| {
        extension(name).is_some_and(|end| end == "permafrost" || end == "pf")
            || Path::new(name).is_file()
                && !audit(context, name)
                    .await
                    .is_err_and(|error| error.kind() == ErrorKind::NotPermafrost)
    };
    let looks_like_input = match writes {
        Writes::Archive => !is_archive(output).await || is_archive(input).await,
        Writes::OtherFormat => is_archive(output).await,
    };
    if looks_like_input {
        bail!(
            "{output} exists and looks like another input, so it is not replaced; name the output with -o"
        );
    }
    Ok(())
}

/// An input or an output as it may be shown: escaped, and without a password.
pub(super) fn shown(location: &str) -> String {
    escape(&crate::cli::without_password(location))
}

/// Names an output after its input: beside a file, or in the working folder for a URL.
pub(super) fn output_named_after(input: &str, extension: &str) -> Result<String, UsageError> {
    let (folder, name) =
        input.split_at(input.rfind(std::path::is_separator).map_or(0, |separator| separator + 1));
    if input == "-"
        || name.is_empty()
        || input.contains('*') && !std::path::Path::new(input).exists()
    {
        return Err(usage("name the output with -o"));
    }
    let is_compression = |extension: &str| {
        ["gz", "zst", "zstd", "xz"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    let name = name
        .rsplit_once('.')
        .filter(|(_, extension)| is_compression(extension))
        .map_or(name, |(rest, _)| rest);
    let is_rotation =
        |end: &str| is_named_as_log(name) && !end.to_ascii_lowercase().ends_with("log");
    let stem = name
        .rsplit_once('.')
        .filter(|(stem, end)| !stem.is_empty() && !is_rotation(end))
        .map_or(name, |(stem, _)| stem);
    Ok(format!("{}{stem}.{extension}", if input.contains("://") { "" } else { folder }))
}
