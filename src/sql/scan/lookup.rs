//! Pruning by Bloom filters, for the values that `=`, `IN` and small joins ask for.

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast_with_options;
use datafusion::common::ScalarValue;
use datafusion::physical_expr::utils::{Guarantee, LiteralGuarantee};
use permafrost_format::Result;
use permafrost_format::layout::bound_type;

use super::STRICT;
use super::pruning::Pruner;
use super::view::FileView;

/// With more values, nearly every chunk would pass by chance.
const MAX_VALUES: usize = 1024;

/// Drops the chunks that lack what the predicate needs, and returns the bytes that it has read.
pub(super) async fn prune(
    pruner: &Pruner,
    view: &FileView,
    chunks: &mut Vec<usize>,
) -> Result<u64> {
    let mut bytes_read = 0;
    if !view.description().filters.is_empty() {
        for guarantee in pruner.guarantees() {
            if let Some((column, values)) = stored_values(&guarantee, view) {
                bytes_read += view.archive.keep_holders(column, &values, chunks).await?;
            }
        }
    }
    Ok(bytes_read)
}

/// The file's column, and the values in its type. `None` unless equality is the same in both types.
fn stored_values(guarantee: &LiteralGuarantee, view: &FileView) -> Option<(usize, ArrayRef)> {
    let LiteralGuarantee { column, guarantee: Guarantee::In, literals } = guarantee else {
        return None;
    };
    let column =
        view.schema.index_of(&column.name).ok().filter(|_| literals.len() <= MAX_VALUES)?;
    let stored = *view.stored_columns([column]).first().filter(|_| view.keeps_values(column))?;
    let [own_type, table_type] =
        [view.description().header.schema.field(stored), view.schema.field(column)]
            .map(|field| bound_type(field.data_type()));
    let asked = ScalarValue::iter_to_array(literals.iter().cloned()).ok()?;
    if bound_type(asked.data_type()) != table_type || asked.logical_null_count() > 0 {
        return None;
    }
    let asked = cast_with_options(&asked, &table_type, &STRICT).ok()?;
    let values = cast_with_options(&asked, &own_type, &STRICT).ok()?;
    (*cast_with_options(&values, &table_type, &STRICT).ok()? == *asked).then_some((stored, values))
}
