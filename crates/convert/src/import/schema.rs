//! One schema for the columns of all the files.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::datatypes::{DataType, Field, FieldRef, SchemaRef};
use permafrost_format::types::{
    becomes_text, check_same_periods, is_json, is_text, unify_all, value_type,
};
use permafrost_format::{Error, ErrorExt, Result};

use super::options::TYPES;
use super::target::{Target, Targets};
use super::values::{
    Candidates, Choice, Chooser, ColumnType, Conventions, NO_NUMBER_TYPE, NumberStatistics, Remarks,
};

/// The columns of one file, or of all the JSON files, as the first pass found them.
#[derive(Default)]
pub(super) struct ColumnGroup {
    /// For messages.
    pub(super) file: String,
    pub(super) columns: Vec<(String, ColumnValues)>,
    /// What the unambiguous columns show of the others.
    pub(super) shown: Conventions,
    /// Present if the format has a schema of its own.
    pub(super) schema: Option<SchemaRef>,
}

pub(super) enum ColumnValues {
    /// Text that has yet to get a type.
    Text(Box<Candidates>),
    /// Values that have one, which has been reconciled with the column's target.
    Typed(FieldRef),
}

/// How one column of a group gets into the table.
pub(super) struct ColumnPlan {
    pub(super) name: String,
    /// With the metadata that is true of its values.
    pub(super) field: Field,
    /// The column's position in the table.
    pub(super) position: usize,
    /// What its text is converted to, if it is text. That is then cast to the table's type.
    pub(super) conversion: Option<ColumnType>,
    /// Whether it is text that stating the conventions might make something else.
    pub(super) is_doubtful: bool,
    /// Whether it is numbers of which one may be spelt with two fractions.
    pub(super) may_be_codes: bool,
}

/// A group, and one of its columns.
type Member = (usize, usize);

/// What one group has in one column of the table.
struct Contribution {
    field: Field,
    has_values: bool,
    /// For text.
    choice: Option<Choice>,
}

/// Chooses the types of a table.
pub(super) struct SchemaBuilder<'a> {
    pub(super) targets: &'a Targets,
    pub(super) stated: Conventions,
    /// For what neither a column nor its file settles.
    pub(super) fallback: Conventions,
    pub(super) remarks: &'a mut Remarks,
    /// Reads a group's column of floats, and gives the decimal that holds their digits.
    pub(super) digits_of: &'a dyn Fn(usize, &str) -> Result<Option<DataType>>,
}

impl SchemaBuilder<'_> {
    /// The table's fields in the order first seen, and for each group the plans of its columns.
    pub(super) fn build(
        &mut self,
        groups: &[ColumnGroup],
    ) -> Result<(Vec<Field>, Vec<Vec<ColumnPlan>>)> {
        let (mut plans, members) = match_by_name(groups);
        let mut fields = Vec::new();
        for members in members {
            let (first_group, first_column) = members[0];
            let name = &groups[first_group].columns[first_column].0;
            let mut contributions = self.contributions(name, groups, &members)?;
            self.count_floats_as_decimals(name, &members, &mut contributions)?;
            let files = members.iter().map(|&(group, _)| groups[group].file.as_str());
            let (field, numbers_agree) = self.common_field(files.zip(&contributions))?;
            let numbers = merged_numbers(contributions.iter().filter(|one| one.has_values));
            let may_be_codes = numbers.is_some_and(|numbers| numbers.may_repeat_with_zeros());
            for (&(group, column), contribution) in members.iter().zip(contributions) {
                plans[group][column].may_be_codes = may_be_codes;
                plans[group][column].field = contribution.field;
                let Some(mut choice) = contribution.choice else { continue };
                let becomes_json = is_json(&field) && !is_json(&plans[group][column].field);
                let is_text = value_type(field.data_type()).is_string() && !becomes_json;
                // Only then is it known that the text converts to the table's type directly.
                if numbers_agree || !choice.has_values || is_text {
                    choice.column.data_type = field.data_type().clone();
                }
                plans[group][column].conversion = Some(choice.column);
                plans[group][column].is_doubtful = choice.is_doubtful;
            }
            let is_nullable = field.is_nullable() || members.len() < groups.len();
            fields.push(field.with_nullable(is_nullable));
        }
        Ok((fields, plans))
    }

    fn contributions(
        &mut self,
        name: &str,
        groups: &[ColumnGroup],
        members: &[Member],
    ) -> Result<Vec<Contribution>> {
        let values = members
            .iter()
            .map(|&(group, column)| (&groups[group], &groups[group].columns[column].1));
        let in_column =
            Conventions::common_to(values.clone().filter_map(|(_, values)| match values {
                ColumnValues::Text(candidates) => Some(Conventions::shown_by(candidates)),
                ColumnValues::Typed(_) => None,
            }));
        let target = self.targets.of(name);
        let contribution = |(group, values): (&ColumnGroup, &ColumnValues)| match values {
            ColumnValues::Typed(field) => {
                let has_values = !field.data_type().is_null();
                Ok(Contribution { field: Field::clone(field), has_values, choice: None })
            }
            ColumnValues::Text(candidates) => {
                let shown = group.shown.or(in_column).or(self.fallback);
                let remarks = &mut *self.remarks;
                let chooser = Chooser { column: name, target, stated: self.stated, shown, remarks };
                let choice = chooser.choose(candidates)?;
                let field = Target::field_of(target, name, choice.column.data_type.clone());
                Ok(Contribution { field, has_values: choice.has_values, choice: Some(choice) })
            }
        };
        values.map(contribution).collect()
    }

    /// As in a table of archives, floats beside decimals count by their digits.
    fn count_floats_as_decimals(
        &self,
        name: &str,
        members: &[Member],
        contributions: &mut [Contribution],
    ) -> Result<()> {
        let filled = || contributions.iter().filter(|one| one.has_values);
        let has_type =
            |test: fn(&DataType) -> bool| filled().any(|one| test(one.field.data_type()));
        if !has_type(DataType::is_decimal)
            || has_type(is_text)
            || merged_numbers(filled()).is_some()
        {
            return Ok(());
        }
        for (&(group, _), contribution) in members.iter().zip(contributions) {
            if contribution.field.data_type().is_floating()
                && let Some(decimal) = (self.digits_of)(group, name)?
            {
                contribution.field.set_data_type(decimal);
            }
        }
        Ok(())
    }

    /// The field that holds all the contributions, and whether its type was chosen for their numbers.
    fn common_field<'c>(
        &mut self,
        all: impl Iterator<Item = (&'c str, &'c Contribution)> + Clone,
    ) -> Result<(Field, bool)> {
        let has_empty = all.clone().any(|(_, one)| !one.has_values);
        let mut filled: Vec<_> = all.clone().filter(|(_, one)| one.has_values).collect();
        filled.extend(all.take(usize::from(filled.is_empty())));
        let fields: Vec<FieldRef> =
            filled.iter().map(|(_, one)| Arc::new(one.field.clone())).collect();
        let first = fields.first().ok_or_else(|| Error::internal("a column is in no file"))?;
        let or_nullable =
            |field: &Field| field.clone().with_nullable(field.is_nullable() || has_empty);

        let numbers = merged_numbers(filled.iter().map(|&(_, one)| one));
        if let Some(numbers) = numbers.filter(|_| filled.len() > 1) {
            let data_type = numbers.data_type(true).unwrap_or_else(|| {
                self.remarks.keep_as_text(first.name(), NO_NUMBER_TYPE);
                DataType::Utf8
            });
            return Ok((or_nullable(first).with_data_type(data_type), true));
        }

        check_same_periods(&fields)?;
        let field = unify_all(&fields).map_err(|[one, other]| {
            let message = format!(
                "it is {} here but {} in {}; freeze the files apart, or give it one type in {TYPES}",
                fields[other].data_type(),
                fields[one].data_type(),
                filled[one].0
            );
            Error::input(message).in_column(first.name()).in_file(filled[other].0)
        })?;
        if fields.iter().any(|own| becomes_text(own.data_type(), field.data_type())) {
            let reason = "the files have values of different types in it (--types)";
            self.remarks.keep_as_text(field.name(), reason);
        }
        Ok((or_nullable(&field), false))
    }
}

/// A plan for each column of each group, and for each column of the table those of its name.
fn match_by_name(groups: &[ColumnGroup]) -> (Vec<Vec<ColumnPlan>>, Vec<Vec<Member>>) {
    let mut positions = AHashMap::new();
    let (mut plans, mut members) = (Vec::new(), Vec::<Vec<_>>::new());
    for (group_number, group) in groups.iter().enumerate() {
        // An Arrow file may use a name twice.
        let mut uses = AHashMap::new();
        let plan = |(column, (name, _)): (usize, &(String, ColumnValues))| {
            let occurrence = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
            let position = *positions.entry((name.clone(), occurrence)).or_insert_with(|| {
                members.push(Vec::new());
                members.len() - 1
            });
            members[position].push((group_number, column));
            let field = Field::new(name, DataType::Null, true);
            ColumnPlan {
                name: name.clone(),
                field,
                position,
                conversion: None,
                is_doubtful: false,
                may_be_codes: false,
            }
        };
        plans.push(group.columns.iter().enumerate().map(plan).collect());
    }
    (plans, members)
}

/// What the numbers of all the contributions need, if that is all they hold.
fn merged_numbers<'a>(mut all: impl Iterator<Item = &'a Contribution>) -> Option<NumberStatistics> {
    let numbers_of = |one: &'a Contribution| one.choice.as_ref()?.numbers.as_ref();
    let first = numbers_of(all.next()?)?.clone();
    all.try_fold(first, |mut merged, one| {
        merged.merge(numbers_of(one)?);
        Some(merged)
    })
}

impl ColumnGroup {
    pub(super) fn of_fields(file: &str, fields: impl IntoIterator<Item = Field>) -> Self {
        let column = |field: Field| (field.name().clone(), ColumnValues::Typed(Arc::new(field)));
        Self {
            file: file.to_owned(),
            columns: fields.into_iter().map(column).collect(),
            ..Self::default()
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, _)| name.as_str())
    }
}
