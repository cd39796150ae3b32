//! What the values at each place in the objects of a file have been.

use std::borrow::Cow;
use std::mem;

use ahash::AHashSet;
use arrow::datatypes::DataType;
use permafrost_format::limits::{MAX_COLUMNS, MAX_NESTING};
use permafrost_format::types::list_item;
use permafrost_format::{Error, Result};

use super::positions::Positions;
use super::value::{self, Kind};
use crate::import::InputOptions;
use crate::import::options::TEXT_COLUMNS;
use crate::import::summary::excerpt;
use crate::import::target::{Line, Misfit, Target, Targets};
use crate::import::text::error_at;
use crate::import::values::{Candidates, parse_non_finite};
use crate::json_text;
use crate::nested::children;

// A struct costs each of its fields in every row, so an object whose keys are data becomes a map.
/// An object with no more keys is always a struct.
const MAX_PLAIN_KEYS: usize = 256;
/// Values of several kinds lose their types in a map, so such an object stays a struct for longer.
const MAX_MIXED_KEYS: usize = 1024;
/// An object is sparse if on average it has fewer than one in so many of all its keys.
const SPARSE: u64 = 10;
/// With more fields than this in all, a dense object becomes a map too, so that the schema stays small.
const MAX_STRUCT_FIELDS: usize = 8192;

/// Rows with more keys than this, most of them rare, have those in the map [`OTHER_KEYS`].
const MAX_ROW_KEYS: usize = 2048;
pub(super) const OTHER_KEYS: &str = "other_keys";

pub(super) const TOO_DEEP: &str = "JSON nested too deeply for types";
const MIXED: &str = "values of different kinds, each stored as its JSON";

/// What the first pass carries from value to value.
pub(super) struct Context<'a> {
    pub(super) options: &'a InputOptions,
    pub(super) targets: &'a Targets,
    pub(super) line: Line<'a>,
    /// Distinct keys so far, at every level.
    pub(super) fields: usize,
    /// Whether the archives have [`OTHER_KEYS`], which then takes every new key.
    pub(super) has_other_keys: bool,
}

/// Where a value is.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The key in the row.
    column: &'a str,
    /// Levels inside the row.
    depth: usize,
    target: Option<&'a Target>,
}

impl<'a> Place<'a> {
    fn inside(self, target: Option<&'a Target>) -> Self {
        Self { depth: self.depth + 1, target, ..self }
    }

    /// The target, unless it is text, which holds values of any kind.
    fn typed_target(self) -> Option<&'a Target> {
        self.target.filter(|target| !target.data_type().is_string())
    }
}

/// What all the values at one place have been.
#[derive(Default)]
pub(super) enum JsonType {
    #[default]
    Null,
    /// Booleans, numbers or strings.
    Scalar(Kind, Box<Candidates>),
    Array(Box<JsonType>),
    Object(Box<ObjectType>),
    /// Objects whose keys are data, with the type of their values.
    Map(Box<JsonType>),
    /// Kept as JSON text, for the reason given unless the user asked for it.
    Json(Option<&'static str>),
}

impl JsonType {
    fn starting_with(kind: Kind, place: Place, context: &Context) -> Self {
        let scalar = |candidates| Self::Scalar(kind, Box::new(candidates));
        let as_text = place.depth == 1
            && context.options.keeps_as_text(context.targets.naming.of(place.column));
        match (kind, place.target) {
            (_, Some(target)) if json_text::is_marked(&target.field) => Self::Json(None),
            (Kind::String, None) if as_text => scalar(Candidates::text()),
            _ if as_text => Self::Json(None),
            (Kind::Array | Kind::Object, Some(target)) => match target.data_type() {
                text if text.is_string() => Self::Json(None),
                DataType::Struct(_) => Self::Object(Box::default()),
                DataType::Map(..) => Self::Map(Box::default()),
                list if list_item(list).is_some() => Self::Array(Box::default()),
                // This matches no value, so the conflict is reported.
                _ => Self::Null,
            },
            (_, Some(target)) => scalar(Candidates::of_json_target(target, context.options)),
            (Kind::Boolean, None) => scalar(Candidates::booleans()),
            (Kind::Number, None) => scalar(Candidates::numbers()),
            (Kind::String, None) => scalar(Candidates::json_strings(context.options)),
            _ if place.depth + 1 >= MAX_NESTING => Self::Json(Some(TOO_DEEP)),
            (Kind::Array, None) => Self::Array(Box::default()),
            (Kind::Object, None) => Self::Object(Box::default()),
            (Kind::Null, None) => Self::Null,
        }
    }

    fn observe(&mut self, json: &str, place: Place, context: &mut Context) -> Result<()> {
        let (kind, line) = (Kind::of(json), context.line);
        if kind == Kind::Null {
            return Ok(());
        }
        if matches!(self, Self::Null) {
            *self = Self::starting_with(kind, place, context);
        }
        match (&mut *self, kind) {
            (Self::Json(_), _) => {}
            _ if place.target.is_some_and(|target| changes_kind(json, target)) => {
                // As JSON text, the archives' strings would gain quotes, and no condition would find them.
                if let Some(text) = place.target.filter(|target| target.data_type().is_string()) {
                    return Err(text.refuse(place.column, &Misfit::on_line(line, json)));
                }
                self.replace(Self::Json(Some(MIXED)), context);
            }
            (Self::Scalar(first, candidates), Kind::Boolean | Kind::Number | Kind::String)
                if *first == kind || place.typed_target().is_some() =>
            {
                candidates.observe(&value::scalar(json, line.number)?, line);
            }
            (Self::Array(item), Kind::Array) => {
                let target = place.target.and_then(item_target);
                for element in value::elements(json) {
                    item.observe(element, place.inside(target.as_ref()), context)?;
                }
            }
            (Self::Object(_) | Self::Map(_), Kind::Object) => {
                self.observe_object(json, place, context)?
            }
            _ => match place.typed_target() {
                Some(target) => {
                    return Err(target.refuse(place.column, &Misfit::on_line(line, json)));
                }
                None => self.replace(Self::Json(Some(MIXED)), context),
            },
        }
        Ok(())
    }

    /// The object may turn into a map on the way.
    fn observe_object(&mut self, json: &str, place: Place, context: &mut Context) -> Result<()> {
        let line = context.line.number;
        let mut rest = value::members(json, line);
        if let Self::Object(object) = self {
            object.objects += 1;
            for member in rest.by_ref() {
                let (key, value) = member?;
                object.observe_member(&key, value, place, context)?;
                if place.target.is_none() && object.keys_are_data(context.fields) {
                    context.fields = context.fields.saturating_sub(object.count_fields());
                    let values = mem::take(&mut **object).into_values();
                    self.replace(Self::Map(Box::new(values)), context);
                    break;
                }
            }
        }
        if let Self::Map(values) = self {
            check_distinct(&value::members(json, line).collect::<Result<Vec<_>>>()?, context)?;
            let target = place.target.and_then(item_target);
            // A map's entries are a level of their own.
            let place = place.inside(None).inside(target.as_ref());
            rest.try_for_each(|member| values.observe(member?.1, place, context))?;
        }
        Ok(())
    }

    fn replace(&mut self, other: Self, context: &mut Context) {
        context.fields = context.fields.saturating_sub(self.count_fields()) + other.count_fields();
        *self = other;
    }

    fn count_fields(&self) -> usize {
        match self {
            Self::Array(inner) | Self::Map(inner) => inner.count_fields(),
            Self::Object(object) => object.count_fields(),
            _ => 0,
        }
    }

    /// The type for the values of both. Neither has a target.
    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Null, only) | (only, Self::Null) => only,
            (json @ Self::Json(_), _) | (_, json @ Self::Json(_)) => json,
            (Self::Scalar(kind, mut candidates), Self::Scalar(other_kind, other))
                if kind == other_kind =>
            {
                candidates.merge(*other);
                Self::Scalar(kind, candidates)
            }
            (Self::Array(item), Self::Array(other)) => Self::Array(Box::new(item.merge(*other))),
            (Self::Map(values), Self::Map(other)) => Self::Map(Box::new(values.merge(*other))),
            (Self::Map(values), Self::Object(object))
            | (Self::Object(object), Self::Map(values)) => {
                Self::Map(Box::new(values.merge(object.into_values())))
            }
            (Self::Object(mut object), Self::Object(other)) => {
                object.merge(*other);
                Self::Object(object)
            }
            _ => Self::Json(Some(MIXED)),
        }
    }
}

/// Whether the archives' type would make a string of a number or a boolean, or the reverse.
fn changes_kind(json: &str, target: &Target) -> bool {
    let data_type = target.data_type();
    match Kind::of(json) {
        _ if target.is_chosen => false,
        // An export spells NaN as a string.
        Kind::String if data_type.is_floating() => {
            parse_non_finite(json.trim_matches('"')).is_none()
        }
        Kind::String => data_type.is_numeric() || *data_type == DataType::Boolean,
        Kind::Number => data_type.is_string() || *data_type == DataType::Boolean,
        Kind::Boolean => data_type.is_string() || data_type.is_numeric(),
        Kind::Null | Kind::Array | Kind::Object => false,
    }
}

/// The target of a list's items, or of a map's values.
pub(super) fn item_target(target: &Target) -> Option<Target> {
    match target.data_type() {
        DataType::Map(entry, _) => target.inner(children(entry.data_type()).get(1)?),
        other => target.inner(list_item(other)?),
    }
}

fn check_distinct(members: &[(Cow<str>, &str)], context: &Context) -> Result<()> {
    let mut keys = AHashSet::with_capacity(members.len());
    let repeated = members.iter().find(|(key, _)| !keys.insert(key));
    repeated.map_or(Ok(()), |(key, _)| Err(repeated_key(key, context)))
}

fn repeated_key(key: &str, context: &Context) -> Error {
    error_at(context.line.number, format!("the key {} occurs twice in one object", excerpt(key)))
}

pub(super) struct Member {
    pub(super) name: String,
    pub(super) json_type: JsonType,
    pub(super) target: Option<Target>,
    /// The number of the latest object that had this key.
    seen_in: u64,
    /// How many objects had it.
    count: u64,
}

/// Keys in the order in which they were first seen.
#[derive(Default)]
pub(in crate::import) struct ObjectType {
    pub(super) members: Vec<Member>,
    positions: Positions,
    objects: u64,
    /// The keys of all the objects, added up.
    keys_seen: u64,
    first_kind: Option<Kind>,
    has_mixed_kinds: bool,
    /// For rows whose own keys are data: the values of the keys that are no columns.
    pub(super) others: Option<JsonType>,
    next_fold: u64,
}

impl ObjectType {
    pub(super) fn observe_row(&mut self, json: &str, context: &mut Context) -> Result<()> {
        self.objects += 1;
        let mut others = Vec::new();
        for member in value::members(json, context.line.number) {
            let (key, value) = member?;
            if self.is_other(&key, context) {
                others.push((key, value));
                continue;
            }
            let place = Place { column: &key, depth: 0, target: None };
            self.observe_member(&key, value, place, context)?;
        }

        if !others.is_empty() {
            check_distinct(&others, context)?;
            let target = context.targets.of(OTHER_KEYS).and_then(item_target);
            let place = Place { column: OTHER_KEYS, depth: 3, target: target.as_ref() };
            let values = self.others.get_or_insert_default();
            others.iter().try_for_each(|(_, value)| values.observe(value, place, context))?;
        } else if self.others.is_none()
            && self.members.len() > MAX_ROW_KEYS
            && self.objects >= self.next_fold
            && self.is_sparse()
        {
            self.fold_rare_keys(context);
        }
        Ok(())
    }

    fn is_other(&mut self, key: &str, context: &Context) -> bool {
        (self.others.is_some() || context.has_other_keys)
            && self.positions.find(key).is_none()
            && context.targets.of_own(key).is_none()
    }

    /// A column for each would cost every row all the keys of all the rows.
    fn fold_rare_keys(&mut self, context: &mut Context) {
        let objects = self.objects;
        let is_rare = |member: &mut Member| {
            member.target.is_none() && member.count.saturating_mul(SPARSE) < objects
        };
        // Those that the archives have stay, however many they are.
        if self.members.iter_mut().map(is_rare).filter(|&is_rare| is_rare).count()
            <= MAX_ROW_KEYS / 2
        {
            // So that this is asked only each time that the rows have doubled.
            self.next_fold = objects.saturating_mul(2);
            return;
        }
        let rare = self.members.extract_if(.., is_rare).map(|member| member.json_type);
        self.others = Some(rare.fold(JsonType::Null, JsonType::merge));
        self.positions = Positions::default();
        self.members.iter().for_each(|member| self.positions.push(&member.name));
        context.fields = self.count_fields();
    }

    fn is_sparse(&self) -> bool {
        self.keys_seen.saturating_mul(SPARSE)
            < self.objects.saturating_mul(self.members.len() as u64)
    }

    /// `place` is that of the object.
    fn observe_member(
        &mut self,
        key: &str,
        json: &str,
        place: Place,
        context: &mut Context,
    ) -> Result<()> {
        let position = match self.positions.find(key) {
            Some(position) => position,
            None => self.add(key, json, place, context)?,
        };
        self.keys_seen += 1;
        let kind = Kind::of(json);
        self.has_mixed_kinds |= kind != Kind::Null && *self.first_kind.get_or_insert(kind) != kind;
        let member = &mut self.members[position];
        member.count += 1;
        if mem::replace(&mut member.seen_in, self.objects) == self.objects {
            return Err(repeated_key(key, context));
        }
        member.json_type.observe(json, place.inside(member.target.as_ref()), context)
    }

    fn add(&mut self, key: &str, json: &str, place: Place, context: &mut Context) -> Result<usize> {
        context.fields += 1;
        if context.fields > MAX_COLUMNS {
            let message = format!(
                "there are more than {MAX_COLUMNS} different keys; put keys that are data in an \
                 object of their own, or keep that as JSON text with {TEXT_COLUMNS}"
            );
            return Err(error_at(context.line.number, message));
        }
        let target = match place.target {
            None if place.depth == 0 => context.targets.of_own(key).cloned(),
            None => None,
            Some(target) => {
                match children(target.data_type()).iter().find(|field| field.name() == key) {
                    Some(field) => target.inner(field),
                    None if target.is_declared => {
                        let misfit = Misfit::on_line(context.line, &format!("{key}: {json}"));
                        return Err(target.refuse(place.column, &misfit));
                    }
                    None => None,
                }
            }
        };
        Ok(self.push(Member {
            name: key.to_owned(),
            json_type: JsonType::Null,
            target,
            seen_in: 0,
            count: 0,
        }))
    }

    fn push(&mut self, member: Member) -> usize {
        self.positions.push(&member.name);
        self.members.push(member);
        self.members.len() - 1
    }

    fn keys_are_data(&self, all_fields: usize) -> bool {
        let keys = self.members.len();
        let most = if self.has_mixed_kinds { MAX_MIXED_KEYS } else { MAX_PLAIN_KEYS };
        keys > MAX_PLAIN_KEYS
            && (all_fields > MAX_STRUCT_FIELDS || (keys > most && self.is_sparse()))
    }

    /// One type for the values of all its keys.
    fn into_values(self) -> JsonType {
        let types = self.members.into_iter().map(|member| member.json_type);
        types.fold(JsonType::Null, JsonType::merge)
    }

    fn merge(&mut self, other: Self) {
        self.objects += other.objects;
        self.keys_seen += other.keys_seen;
        self.has_mixed_kinds |= other.has_mixed_kinds;
        for member in other.members {
            match self.positions.find(&member.name) {
                Some(position) => {
                    let own = &mut self.members[position].json_type;
                    *own = mem::take(own).merge(member.json_type);
                }
                None => _ = self.push(member),
            }
        }
    }

    /// The keys at every level.
    pub(super) fn count_fields(&self) -> usize {
        self.members.iter().map(|member| 1 + member.json_type.count_fields()).sum()
    }

    pub(super) fn has_list_of_objects(&self) -> bool {
        self.members.iter().any(|member| match &member.json_type {
            JsonType::Array(item) => matches!(**item, JsonType::Object(_)),
            _ => false,
        })
    }
}
