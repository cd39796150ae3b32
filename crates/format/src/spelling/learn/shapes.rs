//! Changing a template's punctuation to that of one row.

use std::ops::Range;

use super::styles::Cell;
use super::{Dialect, Outline, Part, is_same};
use crate::spelling::template::{CLOSE, EMPTY, Marks, Member, OPEN, Record, SEPARATOR, Shape};
use crate::spelling::values::Values;

type At<'a> = (&'a Values, usize);

/// One walk over a row.
pub(super) struct Fitting<'a> {
    text: &'a [u8],
    dialect: &'a dyn Dialect,
    literals: &'a mut Vec<u8>,
    printed: Vec<u8>,
    /// Once it has, the literals so far may be those of another template.
    pub has_changed: bool,
}

impl<'a> Fitting<'a> {
    pub(super) fn new(text: &'a [u8], dialect: &'a dyn Dialect, literals: &'a mut Vec<u8>) -> Self {
        Self { text, dialect, literals, printed: Vec::new(), has_changed: false }
    }

    pub(super) fn fit(&mut self, shape: &mut Shape, outline: &Outline, at: At) {
        let is_done = match outline {
            Outline::Record(span, parts) => self.fit_record(shape, span, parts, at),
            Outline::List(span, items) => self.fit_list(shape, span, items, at),
            Outline::Value(span) => {
                let has_parts = matches!(shape, Shape::Record(_) | Shape::List(_));
                (has_parts && at.0.is_null(at.1) && self.at(span) == b"null").then_some(())
            }
        };
        if is_done.is_none() {
            self.fit_value(shape, self.at(&outline.span()), at);
        }
    }

    fn at(&self, span: &Range<usize>) -> &'a [u8] {
        self.text.get(span.clone()).unwrap_or_default()
    }

    fn set(&mut self, text: &mut String, span: Range<usize>) {
        if !is_same(text, self.at(&span)) {
            *text = String::from_utf8_lossy(self.at(&span)).into_owned();
            self.has_changed = true;
        }
    }

    fn replace(&mut self, shape: &mut Shape, new: Shape) {
        *shape = new;
        self.has_changed = true;
    }

    fn fit_value(&mut self, shape: &mut Shape, text: &[u8], (values, index): At) {
        if !matches!(shape, Shape::Value(_)) {
            self.replace(shape, Shape::Value(Default::default()));
        }
        if let Shape::Value(styles) = shape {
            let cell = Cell { value: values.get(index), text: text.into() };
            self.has_changed |= styles.fit(cell, self.dialect, self.literals, &mut self.printed);
        }
    }

    /// The separator, if the same one stands between all of `spans`.
    fn separator(&self, spans: &[Range<usize>]) -> Option<Range<usize>> {
        let mut gaps = spans.windows(2).map(|pair| pair[0].end..pair[1].start);
        let first = gaps.next().unwrap_or_default();
        gaps.all(|gap| self.at(&gap) == self.at(&first)).then_some(first)
    }

    fn fit_marks(&mut self, marks: &mut Marks, whole: &Range<usize>, spans: &[Range<usize>]) {
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else {
            return self.set(&mut marks[EMPTY], whole.clone());
        };
        self.set(&mut marks[OPEN], whole.start..first.start);
        self.set(&mut marks[CLOSE], last.end..whole.end);
        if let Some(second) = spans.get(1) {
            self.set(&mut marks[SEPARATOR], first.end..second.start);
        }
    }

    fn fit_list(
        &mut self,
        shape: &mut Shape,
        span: &Range<usize>,
        items: &[Outline],
        (values, index): At,
    ) -> Option<()> {
        let (values, places) = values.items(index).filter(|_| !values.is_null(index))?;
        let spans = Vec::from_iter(items.iter().map(Outline::span));
        self.separator(&spans).filter(|_| places.len() == items.len())?;
        if !matches!(shape, Shape::List(_)) {
            self.replace(shape, Shape::List(Box::default()));
        }
        let Shape::List(list) = shape else { return None };
        self.fit_marks(&mut list.marks, span, &spans);
        for (item, place) in items.iter().zip(places) {
            self.fit(&mut list.item, item, (values, place));
        }
        Some(())
    }

    fn fit_record(
        &mut self,
        shape: &mut Shape,
        span: &Range<usize>,
        parts: &[Part],
        (values, index): At,
    ) -> Option<()> {
        let children = values.children().filter(|_| !values.is_null(index))?;
        let mut is_present = vec![false; children.len()];
        for part in parts {
            (!std::mem::replace(is_present.get_mut(part.at)?, true)).then_some(())?;
        }
        if !matches!(shape, Shape::Record(_)) {
            self.replace(shape, Shape::Record(Box::default()));
        }
        let Shape::Record(record) = shape else { return None };

        let mut spans = Vec::from_iter(parts.iter().map(|it| it.start..it.outline.span().end));
        if self.separator(&spans).is_none() {
            // Each label takes in what stands before it.
            (1..spans.len()).for_each(|next| spans[next].start = spans[next - 1].end);
        }
        self.fit_marks(&mut record.marks, span, &spans);
        self.arrange(record, parts, &is_present);

        let mut parts = parts.iter().zip(spans);
        record.members.retain_mut(|member| {
            let child = &children[member.at];
            let part = is_present[member.at].then(|| parts.next()).flatten();
            if child.is_null(index) && member.optional == part.is_some() {
                (member.optional, self.has_changed) = (part.is_none(), true);
            }
            let Some((part, span)) = part else {
                self.has_changed |= !child.is_null(index);
                return child.is_null(index);
            };
            self.set(&mut member.label, span.start..part.outline.span().start);
            self.fit(&mut member.shape, &part.outline, (child, index));
            true
        });
        Some(())
    }

    /// Puts the members that a row has in its order. The others keep their places.
    fn arrange(&mut self, record: &mut Record, parts: &[Part], is_present: &[bool]) {
        let present = record.members.iter().map(|it| it.at).filter(|&at| is_present[at]);
        if present.eq(parts.iter().map(|part| part.at)) {
            return;
        }
        self.has_changed = true;
        let mut taken: Vec<Option<Member>> = vec![None; is_present.len()];
        let mut slots = Vec::new();
        for member in std::mem::take(&mut record.members) {
            match is_present[member.at] {
                true => {
                    let at = member.at;
                    taken[at] = Some(member);
                    slots.push(None);
                }
                false => slots.push(Some(member)),
            }
        }
        let mut slots = slots.into_iter();
        for &Part { at, .. } in parts {
            let known = taken[at].take();
            if known.is_some() {
                record.members.extend(slots.by_ref().map_while(|slot| slot));
            }
            record.members.push(known.unwrap_or_else(|| Member { at, ..Member::default() }));
        }
        record.members.extend(slots.flatten());
    }
}

/// So that one odd value does not make all the rows after it choose among styles.
pub(super) fn forget_unused(shape: &mut Shape) {
    match shape {
        Shape::Value(styles) => styles.forget_unused(),
        Shape::List(list) => forget_unused(&mut list.item),
        Shape::Record(record) => {
            record.members.iter_mut().for_each(|member| forget_unused(&mut member.shape));
        }
        Shape::Literal | Shape::Bytes => {}
    }
}
