//! Splits text into the fields of one record.
//!
//! General CSV parsers forgive broken quoting and do not tell `""` from an empty field.

use std::ops::Range;

use permafrost_format::limits::MAX_COLUMNS;

use crate::import::text::count_line_ends;

#[derive(Clone, Copy)]
pub(super) struct Syntax {
    pub(super) delimiter: Option<u8>,
    pub(super) quote: Option<u8>,
    /// Makes a quote, a separator or a line end after it an ordinary character, as MySQL does.
    pub(super) escape: Option<u8>,
    /// Whether spaces around an unquoted field are padding.
    pub(super) trim: bool,
}

/// Why text does not start with a record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    /// The record may go on in text that has not been read yet.
    Incomplete,
    UnclosedQuote,
    TextAfterQuote,
    TooManyFields,
}

#[derive(Clone)]
enum Span {
    Null,
    /// In the record's text.
    Verbatim(Range<usize>),
    /// In the copy that has its doubled quotes and escapes undone.
    Unescaped(Range<usize>),
}

/// Holds the fields of the latest record, and is reused so that fields need no allocation.
pub(super) struct Splitter {
    syntax: Syntax,
    ends_field: [bool; 256],
    spans: Vec<Span>,
    unescaped: String,
    has_quoted_field: bool,
    /// The line ends in the latest record, or before its fault.
    pub(super) lines: u64,
}

impl Splitter {
    pub(super) fn new(syntax: Syntax) -> Self {
        let mut ends_field = [false; 256];
        for byte in [b'\n', b'\r'].into_iter().chain(syntax.delimiter) {
            ends_field[usize::from(byte)] = true;
        }
        Self {
            syntax,
            ends_field,
            spans: Vec::new(),
            unescaped: String::new(),
            has_quoted_field: false,
            lines: 0,
        }
    }

    /// Splits the first record of `text` and returns its length with its line end.
    pub(super) fn split(&mut self, text: &str, ended: bool) -> Result<usize, Fault> {
        self.spans.clear();
        self.unescaped.clear();
        self.has_quoted_field = false;
        self.lines = 0;
        let mut position = 0;
        loop {
            position = self.any_field(text, position, ended)?;
            match text.as_bytes().get(position) {
                None if ended => return Ok(position),
                None => return Err(Fault::Incomplete),
                Some(b'\n' | b'\r') => {
                    let length = line_end(&text.as_bytes()[position..], ended);
                    self.lines += 1;
                    return Ok(position + length.ok_or(Fault::Incomplete)?);
                }
                Some(_) if self.spans.len() >= MAX_COLUMNS => return Err(Fault::TooManyFields),
                Some(_) => position += 1,
            }
        }
    }

    /// Where the fields of a whole record stand, with their quotes and their padding.
    pub(super) fn field_ranges(mut self, text: &str) -> Result<Vec<Range<usize>>, Fault> {
        let (mut ranges, mut start) = (Vec::new(), 0);
        loop {
            let end = self.any_field(text, start, true)?;
            ranges.push(start..end);
            if matches!(text.as_bytes().get(end), None | Some(b'\n' | b'\r')) {
                return Ok(ranges);
            }
            start = end + 1;
        }
    }

    /// Takes one field and returns where it ends.
    #[inline]
    fn any_field(&mut self, text: &str, start: usize, ended: bool) -> Result<usize, Fault> {
        match self.syntax.escape {
            Some(escape) => self.field_with_escapes(text, start, escape, ended),
            None => self.field(text, start, ended),
        }
    }

    #[inline]
    fn field(&mut self, text: &str, start: usize, ended: bool) -> Result<usize, Fault> {
        let bytes = text.as_bytes();
        let visible = self.skip_spaces(bytes, start);
        if let Some(quote) = self.syntax.quote
            && bytes.get(visible) == Some(&quote)
        {
            match self.quoted_field(text, visible + 1, quote, ended) {
                // After a space, a quote that does not enclose the field is part of it.
                Err(Fault::TextAfterQuote | Fault::UnclosedQuote) if visible > start => {}
                result => return result,
            }
        }
        let length = bytes[visible..].iter().position(|&byte| self.ends_field[usize::from(byte)]);
        let end = length.map_or(bytes.len(), |length| visible + length);
        let range = if self.syntax.trim {
            visible..visible + bytes[visible..end].trim_ascii_end().len()
        } else {
            start..end
        };
        self.spans.push(if range.is_empty() { Span::Null } else { Span::Verbatim(range) });
        Ok(end)
    }

    fn quoted_field(
        &mut self,
        text: &str,
        start: usize,
        quote: u8,
        ended: bool,
    ) -> Result<usize, Fault> {
        let bytes = text.as_bytes();
        let unclosed = if ended { Fault::UnclosedQuote } else { Fault::Incomplete };
        let copy_start = self.unescaped.len();
        let mut part = start;
        let close = loop {
            let found = part + memchr::memchr(quote, &bytes[part..]).ok_or(unclosed)?;
            if bytes.get(found + 1) != Some(&quote) {
                break found;
            }
            self.unescaped.push_str(&text[part..=found]);
            part = found + 2;
        };
        let end = self.skip_spaces(bytes, close + 1);
        if bytes.get(end).is_some_and(|&byte| !self.ends_field[usize::from(byte)]) {
            return Err(Fault::TextAfterQuote);
        }
        self.lines += count_line_ends(&bytes[start..close]);
        self.has_quoted_field = true;
        if part == start {
            self.spans.push(Span::Verbatim(start..close));
        } else {
            self.unescaped.push_str(&text[part..close]);
            self.spans.push(Span::Unescaped(copy_start..self.unescaped.len()));
        }
        Ok(end)
    }

    /// Like [`Splitter::field`], but byte by byte. An `escape` before anything else is itself.
    fn field_with_escapes(
        &mut self,
        text: &str,
        start: usize,
        escape: u8,
        ended: bool,
    ) -> Result<usize, Fault> {
        let bytes = text.as_bytes();
        let visible = self.skip_spaces(bytes, start);
        let quote = self.syntax.quote.filter(|quote| bytes.get(visible) == Some(quote));
        let first = match quote {
            Some(_) => visible + 1,
            None if self.syntax.trim => visible,
            None => start,
        };
        let copy_start = self.unescaped.len();
        let (mut part, mut close) = (first, first);
        while let Some(&byte) = bytes.get(close) {
            let is_escaped = |&next: &u8| match byte == escape {
                true => {
                    next == escape
                        || self.ends_field[usize::from(next)]
                        || Some(next) == self.syntax.quote
                }
                false => Some(byte) == quote && next == byte,
            };
            if bytes.get(close + 1).is_some_and(is_escaped) {
                self.unescaped.push_str(&text[part..close]);
                part = close + 1;
                close += 2;
            } else if quote.map_or(self.ends_field[usize::from(byte)], |quote| byte == quote) {
                break;
            } else {
                close += 1;
            }
        }
        let mut rest = &text[part..close];
        let mut end = close;
        if quote.is_some() {
            if close == bytes.len() {
                return Err(if ended { Fault::UnclosedQuote } else { Fault::Incomplete });
            }
            end = self.skip_spaces(bytes, close + 1);
            if bytes.get(end).is_some_and(|&byte| !self.ends_field[usize::from(byte)]) {
                return Err(Fault::TextAfterQuote);
            }
        } else if self.syntax.trim {
            rest = rest.trim_ascii_end();
        }
        self.lines += count_line_ends(&bytes[first..close]);
        let is_null = quote.is_none()
            && part == first
            && (rest.is_empty() || rest.as_bytes() == [escape, b'N']);
        self.unescaped.push_str(rest);
        self.spans.push(if is_null {
            Span::Null
        } else {
            Span::Unescaped(copy_start..self.unescaped.len())
        });
        Ok(end)
    }

    fn skip_spaces(&self, bytes: &[u8], mut position: usize) -> usize {
        while bytes.get(position) == Some(&b' ') && self.syntax.delimiter != Some(b' ') {
            position += 1;
        }
        position
    }

    /// The latest record, given the text that it was split from.
    pub(super) fn record<'a>(&'a self, text: &'a str, line: u64) -> Record<'a> {
        Record { splitter: self, text, line }
    }
}

/// The length of the line end at the start of `bytes`, or `None` if more text may extend it.
pub(super) fn line_end(bytes: &[u8], ended: bool) -> Option<usize> {
    match bytes {
        [b'\r'] | [b'\r', b'\r'] if !ended => None,
        // CR LF written through a text-mode file on Windows.
        [b'\r', b'\r', b'\n', ..] => Some(3),
        [b'\r', b'\n', ..] => Some(2),
        _ => Some(1),
    }
}

pub(super) struct Record<'a> {
    splitter: &'a Splitter,
    text: &'a str,
    pub(super) line: u64,
}

impl<'a> Record<'a> {
    pub(super) fn width(&self) -> usize {
        self.splitter.spans.len()
    }

    /// As it is in the file, without its line end.
    pub(super) fn text(&self) -> &'a str {
        self.text.trim_end_matches(['\r', '\n'])
    }

    pub(super) fn has_quoted_field(&self) -> bool {
        self.splitter.has_quoted_field
    }

    pub(super) fn has_doubled_quote(&self) -> bool {
        !self.splitter.unescaped.is_empty()
    }

    /// Appends its text to `out`, and returns where each field that is not empty lies there.
    pub(super) fn copy_to(
        &self,
        out: &mut String,
    ) -> impl Iterator<Item = Option<Range<usize>>> + use<'a> {
        let (verbatim, unescaped) = (out.len(), out.len() + self.text.len());
        out.push_str(self.text);
        out.push_str(&self.splitter.unescaped);
        self.splitter.spans.iter().map(move |span| match span {
            Span::Null => None,
            Span::Verbatim(range) => Some(verbatim + range.start..verbatim + range.end),
            Span::Unescaped(range) => Some(unescaped + range.start..unescaped + range.end),
        })
    }

    /// An empty field is `None`, and `""` is an empty string.
    pub(super) fn fields(&self) -> impl Iterator<Item = Option<&'a str>> + use<'a> {
        let (text, splitter) = (self.text, self.splitter);
        splitter.spans.iter().map(move |span| match span.clone() {
            Span::Null => None,
            Span::Verbatim(range) => text.get(range),
            Span::Unescaped(range) => splitter.unescaped.get(range),
        })
    }

    pub(super) fn is_all_null(&self) -> bool {
        self.splitter.spans.iter().all(|span| matches!(span, Span::Null))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.width() == 1 && self.text.trim_ascii().is_empty()
    }
}
