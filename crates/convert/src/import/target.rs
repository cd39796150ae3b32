//! The types that columns should have, because the user or existing archives say so.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use arrow::datatypes::{DataType, Field, FieldRef};
use permafrost_format::options::parse_column_names;
use permafrost_format::types::{Precedent, value_type, widen};
use permafrost_format::{Error, ErrorExt, Result};

use super::InputOptions;
use super::naming::Naming;
use super::options::{DATE_ORDER, DECIMAL, DECLARED, NULL_VALUES, TYPES};
use super::summary::excerpt;

/// The settings of a precedent that apply to other files.
pub(super) fn conventions_of(precedent: &Precedent) -> Result<InputOptions> {
    let names = [DECIMAL, DATE_ORDER].into_iter();
    let mut recorded = names.filter_map(|name| precedent.settings.get_key_value(name.0));
    recorded.try_fold(InputOptions::new(), |options, (name, value)| options.set(name, value))
}

/// The type that a column, or a field inside one, should have.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) field: FieldRef,
    /// Whether the user chose it, so that it may not widen.
    pub(super) is_declared: bool,
    /// Whether a user chose it now or for an earlier file, so that any spelling of such a value will do.
    pub(super) is_chosen: bool,
}

/// The targets of columns by their names.
pub(super) struct Targets {
    by_name: AHashMap<String, Target>,
    pub(super) naming: Naming,
}

impl Targets {
    pub(super) fn new(options: &InputOptions, precedent: Option<&Precedent>) -> Result<Self> {
        let mut targets = AHashMap::new();
        for (name, data_type) in &options.types {
            let field = Arc::new(Field::new(name, data_type.clone(), true));
            if targets
                .insert(name.clone(), Target { field, is_declared: true, is_chosen: true })
                .is_some()
            {
                return Err(Error::option(format!("{TYPES}: {name:?} is named twice")));
            }
        }
        let chosen = precedent.and_then(|precedent| precedent.settings.get(DECLARED.0));
        let chosen: AHashSet<String> =
            parse_column_names(chosen.map_or("", String::as_str))?.into_iter().collect();
        for field in precedent.iter().flat_map(|precedent| precedent.schema.fields()) {
            if !field.data_type().is_null() && !options.keeps_as_text(field.name()) {
                let field = Arc::new(Field::clone(field).with_nullable(true));
                // No text is found to be a decimal, unless it is too long for any other type.
                let is_chosen = chosen.contains(field.name()) || field.data_type().is_decimal();
                targets.entry(field.name().clone()).or_insert(Target {
                    field,
                    is_declared: false,
                    is_chosen,
                });
            }
        }
        Ok(Self { by_name: targets, naming: Naming::new(options, precedent) })
    }

    pub(super) fn of(&self, column: &str) -> Option<&Target> {
        self.by_name.get(column)
    }

    /// Whether there are archives with columns, and this is none of them.
    pub(super) fn lack(&self, column: &str) -> bool {
        self.naming.lacks(self.naming.of(column))
    }

    /// For a column as a file names it.
    pub(super) fn of_own(&self, column: &str) -> Option<&Target> {
        self.of(self.naming.of(column))
    }
}

impl Target {
    /// The type of the values. Text is not read into a dictionary, whose keys might run out.
    pub(super) fn data_type(&self) -> &DataType {
        value_type(self.field.data_type())
    }

    /// The target of a field inside this one.
    pub(super) fn inner(&self, field: &FieldRef) -> Option<Self> {
        let is_free = field.data_type().is_null();
        (!is_free).then(|| Self { field: field.clone(), ..self.clone() })
    }

    /// The type for values of the type `own`, of which some do not fit the target.
    pub(super) fn widened(&self, own: &DataType) -> Option<DataType> {
        let wider = widen(self.field.data_type(), own).filter(|wider| wider != self.data_type());
        // No type holds both floats and long exact numbers, so each archive keeps its own.
        let are_numbers = own.is_numeric() && self.data_type().is_numeric();
        wider.or_else(|| are_numbers.then(|| own.clone())).filter(|_| !self.is_declared)
    }

    /// The field for values of `data_type`, with the target's metadata if that is its type.
    pub(super) fn field_of(target: Option<&Self>, name: &str, data_type: DataType) -> Field {
        match target {
            Some(target) if target.field.data_type() == &data_type => {
                Field::clone(&target.field).with_name(name).with_nullable(true)
            }
            _ => Field::new(name, data_type, true),
        }
    }

    pub(super) fn refuse(&self, column: &str, misfit: &Misfit) -> Error {
        let data_type = self.data_type();
        let why = match (misfit.is_ambiguous, self.is_declared) {
            (true, _) => {
                let option = if data_type.is_numeric() { DECIMAL } else { DATE_ORDER };
                format!("which can be read in more than one way; settle it with {option}")
            }
            (false, true) => format!(
                "which its type {data_type} cannot hold without loss; mend it, list it in \
                 {NULL_VALUES} if it means a missing value, or give another type in {TYPES}"
            ),
            (false, false) => format!(
                "but the archives have the type {data_type} there; mend it, list it in \
                 {NULL_VALUES} if it means a missing value, or make the column text with {TYPES}"
            ),
        };
        misfit.error(column, &why)
    }
}

/// A line of a text file, or a cell of a sheet.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) file: &'a str,
    /// What comes before the number in a message.
    pub(super) label: &'a str,
    pub(super) number: u64,
}

impl<'a> Line<'a> {
    pub(super) fn new(file: &'a str, number: u64) -> Self {
        Self { file, label: "line ", number }
    }
}

/// A value that does not fit a type, and where it is.
#[derive(Clone)]
pub(super) struct Misfit {
    pub(super) file: String,
    /// `line 3`, `row 3`, or a sheet and a cell.
    pub(super) place: String,
    /// Quoted.
    pub(super) value: String,
    /// Whether it may fit, once it is known how to read it.
    pub(super) is_ambiguous: bool,
}

impl Misfit {
    pub(super) fn on_line(line: Line, value: &str) -> Self {
        Self::new(line.file, format!("{}{}", line.label, line.number), value)
    }

    pub(super) fn in_row(file: &str, row: u64, value: &str) -> Self {
        Self::new(file, format!("row {row}"), value)
    }

    fn new(file: &str, place: String, value: &str) -> Self {
        Self { file: file.to_owned(), place, value: excerpt(value), is_ambiguous: false }
    }

    pub(super) fn error(&self, column: &str, why: &str) -> Error {
        let Self { file, place, value, .. } = self;
        Error::input(format!("{place}: column {} holds {value}, {why}", excerpt(column)))
            .in_file(file)
    }
}
