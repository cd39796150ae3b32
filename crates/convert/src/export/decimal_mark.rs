//! Numbers with a chosen decimal mark, spelt so that no reader takes it for a thousands mark.

use arrow::array::Array;

use super::spelling::Speller;

/// How the numbers of one column are spelt.
#[derive(Clone)]
pub(super) struct NumberSpelling {
    mark: char,
    /// Whether some number so far has shown what the mark means.
    is_clear: bool,
}

impl NumberSpelling {
    pub(super) fn new(mark: char) -> Self {
        Self { mark, is_clear: false }
    }

    /// Changes the mark that `spell` writes. If a column starts with nothing but numbers such as
    /// `1,234`, those get a last zero.
    pub(super) fn respelling<'a>(
        &mut self,
        array: &dyn Array,
        mut spell: Speller<'a>,
    ) -> Speller<'a> {
        let nulls = array.logical_nulls();
        let mut valid_rows =
            (0..array.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        let mut text = String::new();
        let mut shows_the_mark = |row| {
            text.clear();
            spell(row, &mut text).is_ok() && text.contains('.') && !looks_grouped(&text)
        };
        self.is_clear =
            self.is_clear || array.data_type().is_integer() || valid_rows.any(&mut shows_the_mark);
        let Self { mark, is_clear } = *self;
        Box::new(move |row, text| {
            spell(row, text)?;
            if !is_clear && looks_grouped(text) {
                text.push('0');
            }
            if let Some(point) = text.find('.') {
                text.replace_range(point..=point, mark.encode_utf8(&mut [0; 4]));
            }
            Ok(())
        })
    }
}

fn looks_grouped(number: &str) -> bool {
    let Some((whole, fraction)) = number.trim_start_matches('-').split_once('.') else {
        return false;
    };
    let is_group = fraction.len() == 3 && fraction.bytes().all(|byte| byte.is_ascii_digit());
    is_group && whole.len() <= 3 && whole != "0"
}
