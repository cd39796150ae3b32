//! Settles the Arrow type of each place in the objects, once all of them have been seen.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use permafrost_format::limits::MAX_NESTING;
use permafrost_format::types::is_widening;
use permafrost_format::{Error, ErrorExt, Result};

use super::builder::ObjectBuilder;
use super::dialect::JsonDialect;
use super::inference::{JsonType, OTHER_KEYS, ObjectType, TOO_DEEP, item_target};
use crate::import::schema::{ColumnGroup, ColumnPlan, ColumnValues, SchemaBuilder};
use crate::import::target::Target;
use crate::import::values::{Candidates, Chooser, ColumnType, Conventions, NO_NUMBER_TYPE};
use crate::json_text;
use crate::json_text::{JSON, with_extension};

/// Of an object's path, which is copied for each of its keys but only ever shown in remarks.
const MAX_PREFIX_BYTES: usize = 256;

/// How the values at one place become an array.
#[derive(Clone)]
pub(super) enum Conversion {
    /// Booleans, numbers or strings, or nothing but NULL.
    Scalar(ColumnType),
    /// Any value, as its JSON text.
    Json,
    List(Box<Conversion>),
    Struct(Vec<(String, Conversion)>),
    /// With the conversion of its values.
    Map(Box<Conversion>),
}

impl Conversion {
    pub(super) fn field(&self, name: &str) -> Field {
        let data_type = match self {
            Self::Scalar(column) => column.data_type.clone(),
            Self::Json => return with_extension(Field::new(name, DataType::Utf8, true), JSON),
            Self::List(item) => DataType::List(item.as_list_item()),
            Self::Struct(members) => DataType::Struct(struct_fields(members)),
            Self::Map(values) => DataType::Map(values.as_map_entry(), false),
        };
        Field::new(name, data_type, true)
    }

    pub(super) fn as_list_item(&self) -> FieldRef {
        Arc::new(self.field(Field::LIST_FIELD_DEFAULT_NAME))
    }

    pub(super) fn as_map_entry(&self) -> FieldRef {
        let pair = vec![Field::new("key", DataType::Utf8, false), self.field("value")];
        Arc::new(Field::new_struct("entries", pair, false))
    }

    fn collect_conventions(&self, found: &mut Vec<Conventions>) {
        match self {
            Self::Scalar(column) => found.push(column.conventions),
            Self::Json => {}
            Self::List(inner) | Self::Map(inner) => inner.collect_conventions(found),
            Self::Struct(members) => {
                members.iter().for_each(|(_, member)| member.collect_conventions(found))
            }
        }
    }
}

pub(super) fn struct_fields(members: &[(String, Conversion)]) -> Fields {
    members.iter().map(|(name, member)| member.field(name)).collect()
}

/// The conversions of the columns of all the JSON files. That of a scalar is absent, because it
/// depends on the files of other formats too.
#[derive(Default)]
pub(in crate::import) struct JsonColumns {
    /// Each with its key.
    columns: Vec<(String, Option<Conversion>)>,
    /// Whether the last is a map of all other keys.
    has_others: bool,
}

impl JsonColumns {
    /// Also fills in the columns of `group`.
    pub(in crate::import) fn new(
        rows: ObjectType,
        group: &mut ColumnGroup,
        schema: &mut SchemaBuilder,
    ) -> Result<Self> {
        let mut conversions = Vec::new();
        let has_others = rows.others.is_some();
        if has_others && rows.members.iter().any(|member| member.name == OTHER_KEYS) {
            let message =
                format!("its keys are data, and would go into {OTHER_KEYS:?}, which is taken");
            return Err(Error::input(message).in_file(&group.file));
        }
        let members = rows.members.into_iter().map(|it| (it.name, it.json_type, it.target));
        let others = rows.others.map(|values| {
            let target = schema.targets.of(OTHER_KEYS).cloned();
            (OTHER_KEYS.to_owned(), JsonType::Map(Box::new(values)), target)
        });
        for (name, json_type, target) in members.chain(others) {
            let target = target.as_ref();
            let (conversion, values) = match json_type {
                JsonType::Null => (None, ColumnValues::Text(Box::new(Candidates::strings()))),
                JsonType::Scalar(_, candidates) if !candidates.are_untyped_numbers() => {
                    (None, ColumnValues::Text(candidates))
                }
                nested => {
                    let conversion = settle(nested, &name, 1, target, schema)?;
                    let field = like_target(conversion.field(&name), target);
                    (Some(conversion), ColumnValues::Typed(Arc::new(field)))
                }
            };
            conversions.push((name.clone(), conversion));
            group.columns.push((name, values));
        }
        Ok(Self { columns: conversions, has_others })
    }

    /// What the values inside lists and objects were read by.
    pub(in crate::import) fn inner_conventions(&self) -> Conventions {
        let mut found = Vec::new();
        self.columns
            .iter()
            .flat_map(|(_, nested)| nested)
            .for_each(|column| column.collect_conventions(&mut found));
        Conventions::common_to(found.into_iter())
    }

    pub(super) fn dialect(&self, plans: &[ColumnPlan], schema: &Schema) -> JsonDialect {
        let columns = self.columns.iter().zip(plans);
        let columns = columns
            .map(|((key, _), plan)| (key, plan.position, schema.field(plan.position).data_type()));
        JsonDialect::new(columns, self.has_others)
    }

    pub(super) fn builder(&self, plans: &[ColumnPlan]) -> ObjectBuilder {
        let columns = self.columns.iter().zip(plans).filter_map(|((key, nested), plan)| {
            let conversion = nested.clone().or(plan.conversion.clone().map(Conversion::Scalar))?;
            Some((key.clone(), conversion))
        });
        ObjectBuilder::new(&columns.collect::<Vec<_>>()).with_others(self.has_others)
    }
}

/// Gives `field` its target's kinds of lists, and the keys that these objects lack. Each leaf has
/// been fitted to its own target already.
fn like_target(field: Field, target: Option<&Target>) -> Field {
    let like = target.and_then(|target| match target.is_declared {
        true => Some(target.data_type().clone()),
        false => {
            Some(target.data_type().clone()).filter(|wanted| is_widening(field.data_type(), wanted))
        }
    });
    match like {
        Some(data_type) => field.with_data_type(data_type),
        None => field,
    }
}

fn settle(
    json_type: JsonType,
    path: &str,
    depth: usize,
    target: Option<&Target>,
    schema: &mut SchemaBuilder,
) -> Result<Conversion> {
    let item = target.and_then(item_target);
    Ok(match json_type {
        JsonType::Null if target.is_some_and(|target| json_text::is_marked(&target.field)) => {
            Conversion::Json
        }
        JsonType::Null => {
            let data_type = target.map_or(DataType::Utf8, |target| target.data_type().clone());
            Conversion::Scalar(ColumnType::plain(data_type))
        }
        JsonType::Scalar(_, candidates) if candidates.are_untyped_numbers() => {
            schema.remarks.keep_as_text(path, NO_NUMBER_TYPE);
            Conversion::Json
        }
        JsonType::Scalar(_, candidates) => {
            let (stated, shown) = (schema.stated, schema.fallback);
            let chooser = Chooser { column: path, target, stated, shown, remarks: schema.remarks };
            Conversion::Scalar(chooser.choose(&candidates)?.column)
        }
        JsonType::Json(reason) => {
            reason.inspect(|reason| schema.remarks.keep_as_text(path, reason));
            Conversion::Json
        }
        // An object that turned into a map has put its values a level deeper.
        _ if target.is_none()
            && depth + 1 + usize::from(matches!(json_type, JsonType::Map(_))) >= MAX_NESTING =>
        {
            schema.remarks.keep_as_text(path, TOO_DEEP);
            Conversion::Json
        }
        JsonType::Array(items) => {
            Conversion::List(Box::new(settle(*items, path, depth + 1, item.as_ref(), schema)?))
        }
        JsonType::Map(values) => {
            if target.is_none() {
                schema.remarks.guess(path, "its keys are data, so it is a map (--text-columns)");
            }
            Conversion::Map(Box::new(settle(*values, path, depth + 2, item.as_ref(), schema)?))
        }
        JsonType::Object(object) => {
            let prefix = &path[..path.floor_char_boundary(MAX_PREFIX_BYTES)];
            let members = object.members.into_iter().map(|member| {
                let path = format!("{prefix}.{}", member.name);
                let conversion =
                    settle(member.json_type, &path, depth + 1, member.target.as_ref(), schema)?;
                Ok((member.name, conversion))
            });
            Conversion::Struct(members.collect::<Result<_>>()?)
        }
    })
}
