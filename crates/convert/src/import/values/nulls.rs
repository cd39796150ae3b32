//! Words that stand for a missing value.

const DEFAULT_TOKENS: [&str; 12] =
    ["NA", "N/A", "n/a", "na", "#N/A", "#N/D", "<NA>", "NULL", "null", "None", "NaT", "\\N"];

/// The tokens that are NULL in a typed column. In a text column they stay text.
pub(in crate::import) struct NullTokens {
    tokens: Vec<String>,
    /// Rules out nearly every value with one look-up.
    first_bytes: [bool; 256],
}

impl NullTokens {
    pub(in crate::import) fn new(stated: Option<&[String]>) -> Self {
        let tokens = stated.map_or_else(|| DEFAULT_TOKENS.map(str::to_owned).into(), Vec::from);
        let mut first_bytes = [false; 256];
        for byte in tokens.iter().filter_map(|token| token.bytes().next()) {
            first_bytes[usize::from(byte)] = true;
        }
        Self { tokens, first_bytes }
    }

    /// The empty string always counts, because some programs quote every field.
    pub(in crate::import) fn contains(&self, text: &str) -> bool {
        text.bytes().next().is_none_or(|first| {
            self.first_bytes[usize::from(first)] && self.tokens.iter().any(|token| token == text)
        })
    }
}
