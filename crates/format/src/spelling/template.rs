//! A row's punctuation, as a tree whose leaves are its values.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::is_default;
use super::learn::Evidence;
use super::number::put;
use super::style::{Style, put_literal};
use super::values::Values;
use crate::encoding::wire::Reader;
use crate::ensure_intact;
use crate::error::{Error, ErrorExt, Result};
use crate::layout::parse_json;
use crate::limits::{MAX_HEADER_ENTRIES, MAX_ROW_TEXT_BYTES};

/// Above any that a writer makes. A word is printed for each value, and a mark for each three digits.
const MOST_STYLE_BYTES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Template {
    /// What parts the row from the one above. The first row of a file is printed without it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lead: String,
    pub row: Shape,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Shape {
    /// The next literal.
    #[default]
    Literal,
    /// The same, in the source's encoding already. Only a whole row has this shape.
    Bytes,
    Value(Styles),
    Record(Box<Record>),
    List(Box<List>),
}

/// If there are several, the next byte of the literals chooses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Styles {
    pub styles: Vec<Style>,
    #[serde(skip)]
    pub evidence: Evidence,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    #[serde(default, skip_serializing_if = "is_default")]
    pub marks: Marks,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    pub marks: Marks,
    pub item: Shape,
}

/// What stands before the parts, between them and after them; and all that is printed for none.
pub(super) type Marks = [String; 4];
pub(super) const OPEN: usize = 0;
pub(super) const SEPARATOR: usize = 1;
pub(super) const CLOSE: usize = 2;
pub(super) const EMPTY: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Member {
    /// The column, or the field of a struct.
    pub at: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub label: String,
    /// Whether it is left out where it is NULL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(rename = "as")]
    pub shape: Shape,
}

impl Template {
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(Error::internal)
    }

    pub(super) fn parse(json: &[u8]) -> Result<Self> {
        let template: Self = parse_json(json, MAX_HEADER_ENTRIES)?;
        if template.row != Shape::Bytes {
            template.row.check()?;
        }
        Ok(template)
    }
}

impl Shape {
    /// So that printing takes no longer than its values and its text are.
    fn check(&self) -> Result<()> {
        match self {
            Self::Literal => {}
            Self::Bytes => return Err(Error::damaged("only a whole row can be bytes")),
            Self::Value(Styles { styles, .. }) => {
                let size = |style| serde_json::to_vec(style).map_or(usize::MAX, |json| json.len());
                let are_small = styles.iter().all(|style| size(style) <= MOST_STYLE_BYTES);
                ensure_intact!(are_small, "a style is too long");
            }
            Self::List(list) => list.item.check()?,
            Self::Record(record) => {
                let mut seen = HashSet::new();
                for member in &record.members {
                    ensure_intact!(seen.insert(member.at), "a template prints a value twice");
                    member.shape.check()?;
                }
            }
        }
        Ok(())
    }

    /// Appends one of `values`. `None` if the shape does not suit it, or `out` would pass `limit`.
    #[inline]
    fn print(
        &self,
        (values, index): (&Values, usize),
        literals: &mut Reader,
        out: &mut Vec<u8>,
        limit: usize,
    ) -> Option<()> {
        match self {
            Self::Value(Styles { styles, .. }) => {
                let style = match styles.as_slice() {
                    [only] => only,
                    _ => {
                        let choice = usize::from(*literals.rest().first()?);
                        literals.byte().ok().and(styles.get(choice))?
                    }
                };
                style.print(&values.get(index), literals, out)
            }
            _ => self.print_parts((values, index), literals, out, limit),
        }
    }

    fn print_parts(
        &self,
        (values, index): (&Values, usize),
        literals: &mut Reader,
        out: &mut Vec<u8>,
        limit: usize,
    ) -> Option<()> {
        let mut mark = OPEN;
        let marks = match self {
            Self::Literal | Self::Bytes | Self::Value(_) => return put_literal(literals, out),
            _ if values.is_null(index) => {
                put("null", out);
                return Some(());
            }
            Self::Record(record) => {
                let children = values.children()?;
                for member in &record.members {
                    let child = children.get(member.at)?;
                    if !(member.optional && child.is_null(index)) {
                        put(&record.marks[std::mem::replace(&mut mark, SEPARATOR)], out);
                        put(&member.label, out);
                        member.shape.print((child, index), literals, out, limit)?;
                        (out.len() <= limit).then_some(())?;
                    }
                }
                &record.marks
            }
            Self::List(list) => {
                let (items, places) = values.items(index)?;
                for place in places {
                    put(&list.marks[std::mem::replace(&mut mark, SEPARATOR)], out);
                    list.item.print((items, place), literals, out, limit)?;
                    (out.len() <= limit).then_some(())?;
                }
                &list.marks
            }
        };
        put(&marks[if mark == OPEN { EMPTY } else { CLOSE }], out);
        Some(())
    }

    /// Appends a row of `table`, which must use up its `literals`.
    pub(super) fn print_row(
        &self,
        (table, row): (&Values, usize),
        literals: &[u8],
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let (mut literals, limit) = (Reader::new(literals), out.len() + MAX_ROW_TEXT_BYTES);
        self.print((table, row), &mut literals, out, limit)?;
        literals.rest().is_empty().then_some(())
    }
}
