//! The fuzz target for spelling: its decoders on any bytes, and its writer on any text.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use permafrost_convert::{InputOptions, InputTable, SourceFile};
use permafrost_core::store::Scratch;
use permafrost_format::encoding::Compression;
use permafrost_format::spelling::{Charset, Printer, Recipe, Spelling, respelt};
use permafrost_format::{ErrorKind, Result};

use super::{Input, RAW};
use crate::draft::varint;

/// Stands before bytes that are not compressed, and before integers that are all the same.
const PLAIN: &[u8] = &[0];

/// Sections: a file of text, a template, its literals, recipes. With `RAW`, the template is a frame.
pub(super) fn run(mut input: Input) -> bool {
    let text = input.section();
    let Some((batch, spelling, recipe)) = spelt(text) else { return false };
    let rows = printed(&batch, &spelling, &recipe.charset).unwrap();
    assert!([recipe.head, rows, recipe.tail].concat() == text || recipe.unpacked.is_some());

    let (template, literals, recipes) = (input.section(), input.section(), input.section());
    let recipes = Recipe::unpack(&[&varint(recipes.len()), PLAIN, recipes].concat(), 2);
    let charset = recipes.ok().and_then(|mut all| all.pop()).unwrap_or_default().1.charset;
    let batch = batch.slice(0, batch.num_rows().min(50));
    let frame = match input.has(RAW) {
        true => template.to_vec(),
        false => frame_of(template, literals, batch.num_rows()),
    };
    if let Ok(spelling) = Spelling::decode(&frame, batch.num_rows(), 1) {
        let outcomes =
            [printed(&batch, &spelling, &charset).err(), respelt(&batch, &spelling, &batch).err()];
        assert!(outcomes.iter().flatten().all(|error| error.kind() != ErrorKind::Internal));
    }
    true
}

fn spelt(mut text: &[u8]) -> Option<(RecordBatch, Spelling, Recipe)> {
    let (options, scratch) = (InputOptions::new(), Scratch::default());
    let file = SourceFile::of_copy(scratch.copy_of(&mut text).unwrap(), "input").ok()?;
    let mut table = InputTable::open(vec![file], &options, None, &scratch, |_, _| ()).ok()?;
    let (schema, recipe) = (table.schema(), table.keep_spelling().ok()?.pop()?);
    let batches = table.collect::<Result<Vec<_>>>().ok()?;
    let all = concat_batches(&Spelling::widen(&schema), &batches).unwrap();
    let (batch, spelling) = Spelling::detach(&all, &schema).unwrap();
    Some((batch, spelling, recipe.get()?.clone()))
}

fn printed(batch: &RecordBatch, spelling: &Spelling, charset: &Charset) -> Result<Vec<u8>> {
    let (mut printer, mut bytes) = (Printer::new(batch, spelling)?, Vec::new());
    for row in (0..batch.num_rows()).filter(|&row| spelling.source(row).is_some()) {
        printer.print(row, charset, &mut bytes)?;
    }
    Ok(bytes)
}

/// For `rows` that all have this template and these literals.
fn frame_of(template: &[u8], literals: &[u8], rows: usize) -> Vec<u8> {
    let constants = [0, 0, 0, literals.len(), template.len()];
    let streams = constants.map(|value| [PLAIN, &varint(2 * value)].concat());
    [&streams.concat(), PLAIN, template, PLAIN, &literals.repeat(rows)].concat()
}

pub(crate) fn seeds(text: &[u8]) -> [Vec<u8>; 2] {
    let (_, spelling, _) = spelt(text).unwrap();
    let frame = spelling.encode(Compression::QUICKEST).unwrap().unwrap();
    let recipe = b"\0\x02\x04\x09Shift_JIS\x02a\n\x01\n";
    [
        Input::join(0, &[text, spelling.template(0), b"\0\x01a", recipe]),
        Input::join(RAW, &[text, frame.bytes(), b"", recipe]),
    ]
}
