//! The union of the objects of a file.

use ahash::AHashMap;
use arrow::datatypes::DataType;
use permafrost_core::Result;
use permafrost_core::internal::{MAX_COLUMNS, MAX_NESTING};

use super::builder::{Builder, ObjectBuilder};
use super::value::{self, Kind};
use crate::import::InputOptions;
use crate::import::options::TEXT_COLUMNS;
use crate::import::summary::excerpt;
use crate::import::text::error_at;
use crate::import::values::{Candidates, ColumnBuilder, ColumnType, Conventions, Remarks};

/// Of an object's path, which is copied for each of its keys but only ever shown in remarks.
const MAX_PREFIX_BYTES: usize = 256;

/// What the first pass carries from value to value.
pub(super) struct Context<'a> {
    pub(super) options: &'a InputOptions,
    pub(super) line: u64,
    /// Distinct keys so far, at every level.
    pub(super) fields: usize,
}

/// What all the values at one place have been.
enum JsonType {
    Null,
    Boolean,
    Number(Box<Candidates>),
    String(Box<Candidates>),
    Array(Box<JsonType>),
    Object(Box<ObjectType>),
    /// Kept as JSON text, for the reason given unless the user asked for it.
    Json(Option<&'static str>),
}

impl JsonType {
    fn starting_with(kind: Kind, depth: usize, as_text: bool) -> Self {
        match kind {
            Kind::Null => Self::Null,
            Kind::String if as_text => Self::String(Box::new(Candidates::text())),
            _ if as_text => Self::Json(None),
            Kind::Boolean => Self::Boolean,
            Kind::Number => Self::Number(Box::new(Candidates::numbers())),
            Kind::String => Self::String(Box::new(Candidates::strings())),
            _ if depth + 1 >= MAX_NESTING => Self::Json(Some("JSON nested too deeply for types")),
            Kind::Array => Self::Array(Box::new(Self::Null)),
            Kind::Object => Self::Object(Box::default()),
        }
    }

    fn observe(
        &mut self,
        json: &str,
        depth: usize,
        as_text: bool,
        context: &mut Context,
    ) -> Result<()> {
        let (kind, line) = (Kind::of(json), context.line);
        if matches!(self, Self::Null) {
            *self = Self::starting_with(kind, depth, as_text);
        }
        match (&mut *self, kind) {
            (_, Kind::Null) | (Self::Json(_), _) | (Self::Boolean, Kind::Boolean) => {}
            (Self::Number(candidates), Kind::Number) => candidates.observe(json, line),
            (Self::String(candidates), Kind::String) => {
                candidates.observe(&value::string(json, line)?, line);
            }
            (Self::Array(item), Kind::Array) => value::elements(json, line)?
                .try_for_each(|element| item.observe(element, depth + 1, false, context))?,
            (Self::Object(object), Kind::Object) => object.observe(json, depth, context)?,
            _ => *self = Self::Json(Some("values of different kinds, each stored as its JSON")),
        }
        Ok(())
    }

    fn into_builder(self, path: &str, conventions: &Conventions, remarks: &mut Remarks) -> Builder {
        let plain = |data_type| ColumnBuilder::new(ColumnType::plain(data_type));
        match self {
            Self::Null => Builder::String(plain(DataType::Utf8)),
            Self::Boolean => Builder::Literal(plain(DataType::Boolean)),
            Self::Number(candidates) => Builder::Literal(ColumnBuilder::new(conventions.type_of(
                &candidates,
                path,
                remarks,
            ))),
            Self::String(candidates) => {
                Builder::String(ColumnBuilder::new(conventions.type_of(&candidates, path, remarks)))
            }
            Self::Array(item) => Builder::list(item.into_builder(path, conventions, remarks)),
            // A struct needs at least one field.
            Self::Object(object) if object.fields.is_empty() => {
                Builder::Json(plain(DataType::Utf8))
            }
            Self::Object(object) => {
                let path = &path[..path.floor_char_boundary(MAX_PREFIX_BYTES)];
                Builder::structure(object.into_builder(&format!("{path}."), conventions, remarks))
            }
            Self::Json(reason) => {
                if let Some(reason) = reason {
                    remarks.keep_as_text(path, reason);
                }
                Builder::Json(plain(DataType::Utf8))
            }
        }
    }
}

struct Member {
    name: String,
    json_type: JsonType,
    as_text: bool,
    /// The number of the latest object that had this key.
    seen_in: u64,
}

/// Keys in the order in which they were first seen.
#[derive(Default)]
pub(super) struct ObjectType {
    fields: Vec<Member>,
    positions: AHashMap<String, usize>,
    objects: u64,
}

impl ObjectType {
    /// Takes in an object that lies `depth` levels inside a row.
    pub(super) fn observe(
        &mut self,
        json: &str,
        depth: usize,
        context: &mut Context,
    ) -> Result<()> {
        self.objects += 1;
        for (key, value) in value::members(json, context.line)? {
            let position = match self.positions.get(key.as_ref()) {
                Some(&position) => position,
                None => self.add(&key, depth, context)?,
            };
            let field = &mut self.fields[position];
            if std::mem::replace(&mut field.seen_in, self.objects) == self.objects {
                let message = format!("the key {} occurs twice in one object", excerpt(&key));
                return Err(error_at(context.line, message));
            }
            field.json_type.observe(value, depth + 1, field.as_text, context)?;
        }
        Ok(())
    }

    fn add(&mut self, key: &str, depth: usize, context: &mut Context) -> Result<usize> {
        context.fields += 1;
        if context.fields > MAX_COLUMNS {
            let message = format!(
                "there are more than {MAX_COLUMNS} different keys; {TEXT_COLUMNS} keeps a column \
                 whose keys are data as JSON text"
            );
            return Err(error_at(context.line, message));
        }
        let as_text = depth == 0 && context.options.keeps_as_text(key);
        self.positions.insert(key.to_owned(), self.fields.len());
        self.fields.push(Member {
            name: key.to_owned(),
            json_type: JsonType::Null,
            as_text,
            seen_in: 0,
        });
        Ok(self.fields.len() - 1)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }

    pub(super) fn has_list_of_objects(&self) -> bool {
        self.fields.iter().any(|field| match &field.json_type {
            JsonType::Array(item) => matches!(**item, JsonType::Object(_)),
            _ => false,
        })
    }

    pub(super) fn into_builder(
        self,
        prefix: &str,
        conventions: &Conventions,
        remarks: &mut Remarks,
    ) -> ObjectBuilder {
        let children = self.fields.into_iter().map(|Member { name, json_type, .. }| {
            let builder = json_type.into_builder(&format!("{prefix}{name}"), conventions, remarks);
            (name, builder)
        });
        ObjectBuilder::new(children.collect(), self.positions)
    }
}
