//! Telling the user how an input was read.

use crate::InputSummary;

use crate::cli::terminal::{self, counted, escape};

pub(super) fn warn(input: &InputSummary) {
    for warning in &input.warnings {
        terminal::note(format_args!("warning: {}", escape(warning)));
    }
}

/// Rows of a label and a text.
pub(super) fn describe(input: &InputSummary) -> Vec<Vec<String>> {
    let dropped = &input.dropped_rows;
    let counts = [
        (dropped.title, "title row"),
        (dropped.blank, "blank line"),
        (dropped.bare_separators, "bare-separator row"),
        (dropped.repeated_header, "repeated header"),
    ];
    let dropped = Vec::from_iter(
        counts.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| counted(count, noun)),
    );
    let mut rows = vec![("read as", input.format.clone())];
    rows.extend(input.guesses.iter().map(|guess| ("guessed", guess.clone())));
    rows.extend((!dropped.is_empty()).then(|| ("dropped", dropped.join(", "))));
    rows.into_iter().map(|(label, text)| vec![label.to_owned(), text]).collect()
}
