//! Streams the objects of a file, whether or not an array encloses them.

use permafrost_format::{Error, Result};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::value::{describe, length, with_finite_numbers};
use crate::import::batch::{BATCH_ROWS, MAX_RECORD_BYTES};
use crate::import::options::INPUT_FORMAT;
use crate::import::summary::excerpt;
use crate::import::tape::Tape;
use crate::import::text::{Text, count_line_ends, error_at};

/// Each core holds a block, and the next is read meanwhile.
const BLOCK_TEXT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Outside,
    AfterBracket,
    AfterElement,
    AfterComma,
}

pub(super) struct Records {
    text: Text,
    position: Position,
    saw_array: bool,
    line: u64,
    /// The length of the latest object, which is still at the start of `text`.
    length: usize,
    /// Whether an earlier pass has checked the syntax.
    is_checked: bool,
}

/// Objects that have been found, for other threads to take apart.
#[derive(Default)]
pub(super) struct Block {
    text: String,
    /// The first line of each, and its end in the text.
    objects: Vec<(u64, usize)>,
    /// What ended it, and counts only if these objects have no fault of their own.
    pub error: Option<Error>,
}

impl Block {
    pub(super) fn is_end(&self) -> bool {
        self.objects.is_empty() && self.error.is_none()
    }

    /// The first line and the text of each.
    pub(super) fn objects(&self) -> impl ExactSizeIterator<Item = (u64, &str)> {
        let mut start = 0;
        self.objects
            .iter()
            .map(move |&(line, end)| (line, &self.text[std::mem::replace(&mut start, end)..end]))
    }
}

impl Records {
    pub(super) fn new(text: Text, is_checked: bool) -> Self {
        Self { text, position: Position::Outside, saw_array: false, line: 1, length: 0, is_checked }
    }

    pub(super) fn text(&self) -> &Text {
        &self.text
    }

    pub(super) fn tape(&mut self) -> Option<&mut Tape> {
        self.text.tape.as_mut()
    }

    pub(super) fn saw_array(&self) -> bool {
        self.saw_array
    }

    pub(super) fn next_block(&mut self) -> Block {
        let mut block = Block::default();
        while block.objects.len() < BATCH_ROWS && block.text.len() < BLOCK_TEXT_BYTES {
            match self.next() {
                Ok(Some((line, object))) => {
                    block.text.push_str(object);
                    block.objects.push((line, block.text.len()));
                }
                end => return Block { error: end.err(), ..block },
            }
        }
        block
    }

    /// The next object's first line and text.
    fn next(&mut self) -> Result<Option<(u64, &str)>> {
        let length = std::mem::take(&mut self.length);
        self.consume(length);
        loop {
            self.position = match (self.position, self.peek()?) {
                (Position::Outside, None) => return Ok(None),
                (Position::Outside, Some('{')) => break,
                (Position::AfterBracket | Position::AfterComma, Some('{')) => {
                    self.position = Position::AfterElement;
                    break;
                }
                (Position::Outside, Some('[')) => Position::AfterBracket,
                (Position::AfterBracket | Position::AfterElement, Some(']')) => Position::Outside,
                (Position::AfterElement, Some(',')) => Position::AfterComma,
                _ => return Err(self.unexpected()),
            };
            self.saw_array = true;
            self.consume(1);
        }
        self.length = self.object_length()?;
        self.text.mark_row(self.text.span(self.length));
        Ok(Some((self.line, &self.text.unread()[..self.length])))
    }

    fn consume(&mut self, length: usize) {
        self.line += count_line_ends(&self.text.unread().as_bytes()[..length]);
        self.text.consume(length);
    }

    /// The next character that is not white space or the byte-order mark of a joined file.
    fn peek(&mut self) -> Result<Option<char>> {
        loop {
            let unread = self.text.unread();
            let rest = unread.trim_start_matches([' ', '\t', '\r', '\n', '\u{FEFF}']);
            let next = rest.chars().next();
            let settled = next.is_some() || self.text.ended();
            // A last CR stays, so that CR LF is counted as one line end.
            let held_back = usize::from(!settled && unread.ends_with('\r'));
            self.consume(unread.len() - rest.len() - held_back);
            if settled {
                return Ok(next);
            }
            self.text.fill()?;
        }
    }

    fn object_length(&mut self) -> Result<usize> {
        // A number that the end of the window cuts is a syntax error, so each gets a second look.
        let mut looked_again = false;
        loop {
            let unread = self.text.unread();
            if self.is_checked
                && let Some(length) = length(unread.as_bytes())
            {
                return Ok(length);
            }
            let error = match Deserializer::from_str(unread).into_iter::<&RawValue>().next() {
                Some(Ok(object)) => return Ok(object.get().len()),
                Some(Err(error)) => error,
                None => return Err(self.unexpected()),
            };
            // Python writes `NaN` and `Infinity`, though JSON has no such words.
            let object = length(unread.as_bytes()).and_then(|length| unread.get(..length));
            let standard = with_finite_numbers(object.unwrap_or(unread));
            let error = match serde_json::from_str::<&RawValue>(&standard) {
                Ok(_) => return Ok(standard.len()),
                Err(later) if standard != object.unwrap_or(unread) => later,
                Err(_) => error,
            };
            if error.is_eof() && self.text.ended() {
                return Err(error_at(self.line, "bad JSON: the file ends inside this object"));
            }
            if self.text.ended() || (looked_again && !error.is_eof()) {
                return Err(self.syntax_error(&error));
            }
            if unread.len() > MAX_RECORD_BYTES {
                let megabytes = MAX_RECORD_BYTES >> 20;
                let message = format!("this object is one row, but is longer than {megabytes} MB");
                return Err(error_at(self.line, message));
            }
            looked_again = !error.is_eof();
            self.text.fill()?;
        }
    }

    fn syntax_error(&self, error: &serde_json::Error) -> Error {
        let lines_above = error.line().saturating_sub(1);
        let line = self.text.unread().split('\n').nth(lines_above).unwrap_or_default();
        let found = line.get(error.column().saturating_sub(1)..).unwrap_or_default().trim_end();
        let message = format!("bad JSON: {} at {}", describe(error), excerpt(found));
        error_at(self.line + lines_above as u64, message)
    }

    fn unexpected(&self) -> Error {
        let found = self.text.unread().lines().next().map_or("the end of the file".into(), excerpt);
        let expected = match self.position {
            Position::AfterElement => "',' or ']'",
            _ => "an object for each row",
        };
        let hint = match self.text.unread().as_bytes() {
            [b']', ..] if self.position == Position::AfterComma => {
                "; JSON has no comma after the last item".to_owned()
            }
            [b'/' | b'#', ..] => "; JSON has no comments".to_owned(),
            [b'`', ..] => "; remove the code fence around the JSON".to_owned(),
            _ if self.line == 1 && !self.saw_array => {
                format!("; use {INPUT_FORMAT} if this is not JSON")
            }
            _ => String::new(),
        };
        error_at(self.line, format!("bad JSON: expected {expected}, but found {found}{hint}"))
    }
}
