//! What the user is told of the choice of types.

use crate::import::InputSummary;
use crate::import::summary::{Grouped, excerpt, name_columns};
use crate::import::target::Misfit;

/// Remarks on columns, gathered so that each is made once however many columns it concerns.
#[derive(Default)]
pub(in crate::import) struct Remarks {
    guesses: Grouped,
    kept_as_text: Grouped,
    misfits: Vec<(String, Misfit, &'static str)>,
}

impl Remarks {
    pub(in crate::import) fn guess(&mut self, column: &str, remark: &str) {
        self.guesses.add(remark, column);
    }

    pub(in crate::import) fn keep_as_text(&mut self, column: &str, reason: &str) {
        self.kept_as_text.add(reason, column);
    }

    /// Notes the value that made a column text, unless another file has had one.
    pub(super) fn misfit(&mut self, column: &str, misfit: &Misfit, unlike: &'static str) {
        if self.misfits.last().is_none_or(|(last, ..)| last != column) {
            self.misfits.push((column.to_owned(), misfit.clone(), unlike));
        }
    }

    pub(in crate::import) fn write_to(self, summary: &mut InputSummary, has_several_files: bool) {
        for (remark, columns) in self.guesses.groups {
            summary.guesses.push(format!("{}: {remark}", name_columns(&columns)));
        }
        for (reason, columns) in self.kept_as_text.groups {
            summary.warnings.push(format!("{} kept as text: {reason}", name_columns(&columns)));
        }
        for (column, Misfit { file, place, value, .. }, unlike) in self.misfits {
            let place = if has_several_files { format!("{place} of {file}") } else { place };
            summary.warnings.push(format!(
                "column {} kept as text: {place} holds {value}, unlike {unlike} \
                 (--null-values, if that means a missing value)",
                excerpt(&column)
            ));
        }
    }
}
