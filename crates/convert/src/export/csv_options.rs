//! How CSV is written for a spreadsheet.

use permafrost_format::{Error, ErrorExt, OptionName, Result};

use super::ExportFormat;

/// What only CSV and TSV have.
#[derive(Clone, Copy, Debug, Default)]
pub struct CsvOptions {
    /// Puts `'` before text that would run as a formula.
    pub spreadsheet_safe: bool,
    /// Starts with a byte-order mark, and implies `spreadsheet_safe`.
    pub excel: bool,
    /// Replaces the format's own separator.
    pub delimiter: Option<u8>,
    /// `.` or `,`.
    pub decimal: Option<char>,
}

impl CsvOptions {
    /// Refuses what could not be read back, and what `format` would ignore.
    pub fn validate(&self, format: ExportFormat) -> Result<()> {
        let refuse = |option, what| Err(Error::option(format!("{} {what}", OptionName(option))));
        let is_usable = |byte: u8| byte.is_ascii() && !matches!(byte, b'"' | b'\r' | b'\n');
        if !self.delimiter.is_none_or(is_usable) {
            return refuse("delimiter", "must be an ASCII character, but no quote or line end");
        }
        if !matches!(self.decimal, None | Some('.' | ',')) {
            return refuse("decimal", "must be '.' or ','");
        }
        let given = [
            ("excel", self.excel),
            ("delimiter", self.delimiter.is_some()),
            ("decimal", self.decimal.is_some()),
        ];
        match given.into_iter().find(|&(_, is_given)| is_given) {
            Some((option, _)) if !matches!(format, ExportFormat::Csv | ExportFormat::Tsv) => {
                refuse(option, "applies only to CSV and TSV")
            }
            _ => Ok(()),
        }
    }
}
