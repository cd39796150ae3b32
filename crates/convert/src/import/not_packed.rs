//! Stands in for `packed` in a build without the feature `workbooks`, whose first pass refuses them.

use permafrost_core::store::Scratch;
use permafrost_format::Result;

use super::{InputOptions, SourceFile};

pub(super) fn inputs(file: SourceFile, _: &InputOptions, _: &Scratch) -> Result<Vec<SourceFile>> {
    Ok(vec![file])
}

pub(super) fn contents(file: SourceFile, _: &Scratch) -> Result<Vec<SourceFile>> {
    Ok(vec![file])
}

pub(super) fn sheets(_: &SourceFile, _: &Scratch) -> Result<Vec<String>> {
    Err(super::detect::needs_workbooks())
}
