//! What calamine does not tell of an `.ods`: its merged cells, and its size before that is in memory.

use std::collections::HashMap;
use std::io::BufRead;

use calamine::Dimensions;
use permafrost_format::Result;
use quick_xml::events::{BytesStart, Event};

use super::book::{MOST_CELLS_IN_MEMORY, MOST_COLUMNS, too_many_cells, unreadable};

/// calamine leaves out any further rows, which LibreOffice's very large sheets may have.
const MOST_ROWS: u64 = 1 << 20;

/// By the names of their sheets.
pub(super) type Merges = HashMap<String, Vec<Dimensions>>;

#[derive(Default)]
struct Survey {
    merges: Merges,
    sheet: String,
    /// The row that is being read, and the one after all its repeats.
    rows: std::ops::Range<u64>,
    column: u64,
    /// The rows and columns up to the last cell with a value.
    extent: (u64, u64),
    /// Those of the earlier sheets.
    cells: u64,
}

/// Reads `content.xml`, in which a few bytes can repeat a cell a billion times.
pub(super) fn survey(mut content: impl BufRead) -> Result<Merges> {
    // With a password it is no XML, and calamine then says so.
    if !content.fill_buf()?.trim_ascii_start().iter().take(4).any(|&byte| byte == b'<') {
        return Ok(Merges::new());
    }
    let mut xml = quick_xml::Reader::from_reader(content);
    let (mut survey, mut buffer) = (Survey::default(), Vec::new());
    loop {
        match xml.read_event_into(&mut buffer).map_err(unreadable)? {
            Event::Start(tag) | Event::Empty(tag) => survey.enter(&tag)?,
            Event::Eof => return Ok(survey.merges),
            _ => {}
        }
        buffer.clear();
    }
}

impl Survey {
    fn enter(&mut self, tag: &BytesStart) -> Result<()> {
        let attribute = |name: &str| tag.try_get_attribute(name).ok().flatten();
        let count = |name| {
            let parsed =
                attribute(name).and_then(|it| str::from_utf8(&it.value).ok()?.parse().ok());
            parsed.unwrap_or(1u64).max(1)
        };
        match tag.name().as_ref() {
            b"table:table" => {
                let name =
                    attribute("table:name").map(|it| it.value.into_owned()).unwrap_or_default();
                let name = String::from_utf8_lossy(&name);
                self.sheet = quick_xml::escape::unescape(&name).map_err(unreadable)?.into_owned();
                self.cells += self.extent.0 * self.extent.1;
                (self.rows, self.extent) = (0..0, (0, 0));
            }
            b"table:table-row" => {
                let end = self.rows.end.saturating_add(count("table:number-rows-repeated"));
                (self.rows, self.column) = (self.rows.end..end, 0);
            }
            b"table:table-cell" | b"table:covered-table-cell" => {
                let start = self.column;
                self.column = start.saturating_add(count("table:number-columns-repeated"));
                let is_content =
                    |key: &[u8]| key.starts_with(b"office:") || key == b"table:formula";
                if tag
                    .attributes()
                    .with_checks(false)
                    .flatten()
                    .any(|it| is_content(it.key.as_ref()))
                {
                    let spans = ["table:number-rows-spanned", "table:number-columns-spanned"];
                    self.take_value(start, spans.map(count))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn take_value(&mut self, column: u64, spans: [u64; 2]) -> Result<()> {
        let (rows, columns) = (self.rows.end, self.extent.1.max(self.column));
        if rows > MOST_ROWS
            || columns > MOST_COLUMNS.into()
            || self.cells + rows * columns > MOST_CELLS_IN_MEMORY as u64
        {
            return Err(too_many_cells());
        }
        self.extent = (rows, columns);
        if spans != [1, 1] {
            let start = (self.rows.start as u32, column as u32);
            let [down, across] = spans.map(|span| span.min(MOST_ROWS) as u32 - 1);
            let end = (start.0 + down, start.1 + across);
            self.merges.entry(self.sheet.clone()).or_default().push(Dimensions { start, end });
        }
        Ok(())
    }
}
