//! Showing text that came from files without letting it drive the terminal.

use std::borrow::Cow;

/// Escapes control characters and those that reorder what is shown, except the ones in `kept`.
///
/// ```
/// let shown = datafusion_permafrost::escape_for_terminal("a\x1b[2J\u{202e}\n", &['\n']);
/// assert_eq!(shown, "a\\u{1b}[2J\\u{202e}\n");
/// ```
pub fn escape_for_terminal<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let is_unsafe = |character: char| {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        (character.is_control() || reorders) && !kept.contains(&character)
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_unsafe(character) {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped.into()
}
