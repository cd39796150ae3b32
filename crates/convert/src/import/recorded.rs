//! What the plugin asks of input options, and applications do not.

use std::collections::BTreeMap;

use permafrost_format::Result;

use super::options::{InputFormat, InputOptions, LineForm};

/// The plugin's view of [`InputOptions`].
pub trait InputOptionsExt: Sized {
    /// Whether any file is read as lines, an archive too.
    fn reads_lines(&self) -> bool;

    /// Whether they add or rename a column or declare a type, which an archive as input has no use for.
    fn changes_columns(&self) -> bool;

    /// Whether they give a column another name.
    fn renames(&self) -> bool;

    /// Whether they say what the files are, whatever their names.
    fn names_a_format(&self) -> bool;

    /// Whether `key=value` folders become columns.
    fn takes_folder_keys(&self) -> bool;

    /// The options `table`, `where` and `query`, which choose the rows of a database.
    fn database_rows(&self) -> [Option<&str>; 3];

    /// Keeps these columns as text too.
    fn with_text_columns(self, columns: Vec<String>) -> Self;

    /// Reads lines in this form. Without it they are [`LineForm::Exact`].
    fn with_line_form(self, form: LineForm) -> Self;

    /// Fills what is not set from the settings that an archive records for a source.
    fn or_recorded(&self, settings: &BTreeMap<String, String>) -> Result<Self>;
}

impl InputOptionsExt for InputOptions {
    fn reads_lines(&self) -> bool {
        self.format == Some(InputFormat::Lines)
    }

    fn changes_columns(&self) -> bool {
        self.source_column.is_some() || !self.types.is_empty() || !self.renames.is_empty()
    }

    fn renames(&self) -> bool {
        !self.renames.is_empty()
    }

    fn names_a_format(&self) -> bool {
        self.format.is_some()
    }

    fn takes_folder_keys(&self) -> bool {
        self.folder_keys.unwrap_or(!self.reads_lines())
    }

    fn database_rows(&self) -> [Option<&str>; 3] {
        self.rows.each_ref().map(Option::as_deref)
    }

    fn with_text_columns(mut self, columns: Vec<String>) -> Self {
        self.text_columns.extend(columns);
        self
    }

    fn with_line_form(self, form: LineForm) -> Self {
        Self { line_form: Some(form), ..self }
    }

    fn or_recorded(&self, settings: &BTreeMap<String, String>) -> Result<Self> {
        // A later release may have recorded more.
        let mut known = settings.iter().filter(|(name, _)| Self::NAMES.contains(&name.as_str()));
        let (own, recorded) =
            (self.clone(), known.try_fold(Self::new(), |all, (name, value)| all.set(name, value))?);
        Ok(Self {
            format: own.format.or(recorded.format),
            delimiter: own.delimiter.or(recorded.delimiter),
            quote: own.quote.or(recorded.quote),
            escape: own.escape.or(recorded.escape),
            encoding: own.encoding.or(recorded.encoding),
            skip_rows: own.skip_rows.or(recorded.skip_rows),
            header: own.header.or(recorded.header),
            trim: own.trim.or(recorded.trim),
            decimal: own.decimal.or(recorded.decimal),
            date_order: own.date_order.or(recorded.date_order),
            null_values: own.null_values.or(recorded.null_values),
            text_columns: [own.text_columns, recorded.text_columns].concat(),
            all_text: own.all_text || recorded.all_text,
            source_column: own.source_column.or(recorded.source_column),
            types: own.types,
            renames: if own.renames.is_empty() { recorded.renames } else { own.renames },
            keeps_totals: own.keeps_totals.or(recorded.keeps_totals),
            folder_keys: own.folder_keys.or(recorded.folder_keys),
            sheet: own.sheet.or(recorded.sheet),
            member: own.member,
            rows: own.rows,
            line_form: own.line_form.or(LineForm::recorded(settings)),
        })
    }
}
