//! Text that holds JSON, which Arrow's `arrow.json` extension marks.

use arrow::datatypes::Field;

const EXTENSION_NAME: &str = "ARROW:extension:name";
const EXTENSION_METADATA: &str = "ARROW:extension:metadata";
pub(crate) const JSON: &str = "arrow.json";

/// Marks a field with an extension that takes no parameters.
pub(crate) fn with_extension(mut field: Field, name: &str) -> Field {
    field.metadata_mut().insert(EXTENSION_NAME.to_owned(), name.to_owned());
    field.metadata_mut().insert(EXTENSION_METADATA.to_owned(), String::new());
    field
}

pub(crate) fn is_marked(field: &Field) -> bool {
    field.extension_type_name() == Some(JSON)
}

/// Removes the white space between tokens, so that indentation does not change a value.
pub(crate) fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |&character: &char| {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}
