//! The first pass of writing: refusing what format 1 would change, and choosing its manifest.

use std::collections::BTreeSet;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions, array_value_to_string};

use super::settings::{ColumnSpec, Loss};
use crate::encoding::quant::ticks_per_second;
use crate::error::{Error, ErrorExt, OptionName, Result};
use crate::layout::RowHistory;
use crate::options::{Predictor, WriteOptions, WriteOptionsExt, column_index};

/// Scales go up to ten to this power.
const MAX_DECIMALS: usize = 18;
/// What pandas can hold in every release, in seconds: the years 1678 to 2261.
const PANDAS_SECONDS: i64 = i64::MAX / 1_000_000_000;

/// A column's values in one of the four kinds that format 1 has.
pub(super) enum Values {
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Seconds(Vec<i64>),
    Text(Vec<String>),
}

/// A row that format 1 cannot hold, and why.
#[derive(Clone, Debug)]
pub(super) struct Misfit(usize, &'static str);

fn plain_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain_type(values),
        other => other,
    }
}

fn refusal(column: &str, what: impl std::fmt::Display) -> Error {
    Error::input(format!("{what}; use format 2, which holds it exactly")).in_column(column)
}

impl Values {
    pub(super) fn of(array: &ArrayRef) -> Result<Result<Self, Misfit>> {
        let cast =
            |array: &ArrayRef, to: &DataType| cast_with_options(array, to, &CastOptions::default());
        let array = cast(array, plain_type(array.data_type()))?;
        let first_null = |array: &ArrayRef| {
            array.logical_nulls().and_then(|nulls| nulls.iter().position(|valid| !valid))
        };
        if let Some(row) = first_null(&array) {
            return Ok(Err(Misfit(row, "format 1 has no NULL")));
        }
        Ok(match array.data_type() {
            data_type if data_type.is_integer() => {
                let integers = cast(&array, &DataType::Int64)?;
                match first_null(&integers) {
                    Some(row) => Err(Misfit(row, "format 1 holds steps of 32 bits only")),
                    None => {
                        Ok(Self::Integers(integers.as_primitive::<Int64Type>().values().to_vec()))
                    }
                }
            }
            data_type if data_type.is_floating() => Ok(Self::Floats(
                cast(&array, &DataType::Float64)?.as_primitive::<Float64Type>().values().to_vec(),
            )),
            DataType::Timestamp(unit, _) => {
                let (ticks, per_second) =
                    (cast(&array, &DataType::Int64)?, ticks_per_second(*unit));
                let seconds =
                    |(row, ticks): (usize, &i64)| match (ticks / per_second, ticks % per_second) {
                        (seconds, 0) if seconds.unsigned_abs() <= PANDAS_SECONDS as u64 => {
                            Ok(seconds)
                        }
                        (_, 0) => Err(Misfit(
                            row,
                            "permafrost-framework reads only the years 1678 to 2261",
                        )),
                        _ => Err(Misfit(row, "format 1 holds no fraction of a second")),
                    };
                ticks
                    .as_primitive::<Int64Type>()
                    .values()
                    .iter()
                    .enumerate()
                    .map(seconds)
                    .collect::<Result<_, _>>()
                    .map(Self::Seconds)
            }
            DataType::Boolean => Ok(Self::Text(
                array
                    .as_boolean()
                    .values()
                    .iter()
                    .map(|value| if value { "True" } else { "False" }.to_owned())
                    .collect(),
            )),
            _ => {
                let formatter = ArrayFormatter::try_new(
                    &array,
                    &FormatOptions::new().with_display_error(false),
                )?;
                Ok(Self::Text(
                    (0..array.len())
                        .map(|row| formatter.value(row).try_to_string())
                        .collect::<Result<_, _>>()?,
                ))
            }
        })
    }
}

/// The steps between `values`, the first from zero, or the row whose step passes 32 bits.
pub(super) fn steps(
    values: impl IntoIterator<Item = Option<i64>>,
    why: &'static str,
) -> Result<Vec<i32>, Misfit> {
    let mut previous = 0;
    let step = |(row, value): (usize, Option<i64>)| {
        let step =
            value.and_then(|value| value.checked_sub(std::mem::replace(&mut previous, value)));
        let step = step.ok_or(Misfit(row, why))?;
        step.try_into().map_err(|_| Misfit(row, "format 1 holds steps of 32 bits only"))
    };
    values.into_iter().enumerate().map(step).collect()
}

pub(super) fn scaled_steps(values: &[f64], scale: i64) -> Result<Vec<i32>, Misfit> {
    let exact = |value: &f64| {
        let integer = (value * scale as f64).round() as i64;
        ((integer as f64 / scale as f64).to_bits() == value.to_bits()).then_some(integer)
    };
    steps(values.iter().map(exact), "no scale of format 1 holds this float and the others")
}

/// What the chunks seen so far allow for each column.
#[derive(Debug)]
pub struct FirstPass {
    columns: Vec<ColumnChoices>,
    pub(super) rows: u64,
    pub(super) chunks: usize,
}

#[derive(Debug)]
struct ColumnChoices {
    name: String,
    dtype: &'static str,
    /// The predictors that hold every value so far, best first, each with its scale.
    choices: Vec<(Predictor, i64)>,
    categories: BTreeSet<String>,
}

impl FirstPass {
    pub fn new(schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let mut columns: Vec<_> =
            schema.fields().iter().map(|field| ColumnChoices::new(field)).collect::<Result<_>>()?;
        // permafrost-framework cannot filter categories by range, so a partition column is plain text.
        for name in options.partition_by() {
            let column = &mut columns[column_index(schema, name, "partition_by")?];
            if column.dtype == "object" {
                column.choices.reverse();
            }
        }
        for (name, predictor) in options.predictors() {
            let column = &mut columns[column_index(schema, name, "predictors")?];
            column.choices.retain(|(choice, _)| choice == predictor);
            if column.choices.is_empty() {
                return Err(Error::option(format!(
                    "predictor {predictor} does not suit its type in format 1"
                ))
                .in_column(name));
            }
        }
        if options.comment().len() > 255 {
            return Err(Error::option(
                "format 1 holds a comment of 255 bytes at most; use format 2",
            ));
        }
        Ok(Self { columns, rows: 0, chunks: 0 })
    }

    pub fn add_chunk(&mut self, batch: &RecordBatch) -> Result<()> {
        for (column, array) in self.columns.iter_mut().zip(batch.columns()) {
            if let Err(Misfit(row, why)) =
                Values::of(array)?.and_then(|values| column.narrow(values))
            {
                let value: String = array_value_to_string(array, row)?.chars().take(40).collect();
                let shown = if value.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", value.escape_debug())
                };
                return Err(refusal(
                    &column.name,
                    format_args!("row {}{shown}: {why}", self.rows + row as u64),
                ));
            }
        }
        self.rows += batch.num_rows() as u64;
        self.chunks += 1;
        if self.chunks > u16::MAX.into() {
            return Err(Error::limit(
                "the number of chunks",
                format!("65,535 in format 1; raise {} or use format 2", OptionName("chunk_rows")),
            ));
        }
        Ok(())
    }

    pub(super) fn into_specs(self, history: &RowHistory) -> Vec<ColumnSpec> {
        let spec = |column: ColumnChoices| {
            let (predictor, scale) = column.choices[0];
            ColumnSpec {
                loss: Some(
                    history
                        .lossy
                        .get(&column.name)
                        .map_or(Loss::None, |&bound| Loss::Bounded(bound)),
                ),
                name: column.name,
                dtype: column.dtype.to_owned(),
                predictor,
                scale,
                categories: (predictor == Predictor::CategoryU8)
                    .then(|| column.categories.into_iter().collect()),
                key_dict: Vec::new(),
            }
        };
        self.columns.into_iter().map(spec).collect()
    }
}

impl ColumnChoices {
    fn new(field: &Field) -> Result<Self> {
        use DataType::*;
        let name = field.name();
        if name.len() > 255 || name.starts_with("__") {
            return Err(refusal(
                name,
                "format 1 holds no name that is over 255 bytes or starts with __",
            ));
        }
        let text = vec![(Predictor::CategoryU8, 1), (Predictor::RawText, 1)];
        let (dtype, choices) = match plain_type(field.data_type()) {
            data_type if data_type.is_integer() => ("int64", vec![(Predictor::DeltaZigzag, 1)]),
            data_type if data_type.is_floating() => {
                let scaled = (0..=MAX_DECIMALS as u32)
                    .map(|decimals| (Predictor::Lag1Zigzag, 10i64.pow(decimals)));
                ("float64", scaled.chain([(Predictor::Float32Quantized, 1)]).collect())
            }
            Timestamp(_, None) => ("datetime64[ns]", vec![(Predictor::TsDeltaS, 1)]),
            Boolean => ("bool", text),
            Utf8 | LargeUtf8 | Utf8View | Date32 | Time32(_) | Time64(_) | Null => ("object", text),
            Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => ("object", text),
            other => {
                return Err(refusal(name, format_args!("row 0: format 1 has no type for {other}")));
            }
        };
        Ok(Self { name: name.clone(), dtype, choices, categories: BTreeSet::new() })
    }

    /// Drops the choices that cannot hold `values`. If none is left, blames the row that the
    /// most enduring choice failed on.
    fn narrow(&mut self, values: Values) -> Result<(), Misfit> {
        let mut latest: Option<Misfit> = None;
        let categories = &mut self.categories;
        self.choices.retain(|&choice| {
            let misfit = check(&values, choice, categories).err();
            let holds = misfit.is_none();
            latest = misfit.into_iter().chain(latest.take()).max_by_key(|misfit| misfit.0);
            holds
        });
        latest.filter(|_| self.choices.is_empty()).map_or(Ok(()), Err)
    }
}

fn check(
    values: &Values,
    (predictor, scale): (Predictor, i64),
    categories: &mut BTreeSet<String>,
) -> Result<(), Misfit> {
    let blame = |row: Option<usize>, why| row.map_or(Ok(()), |row| Err(Misfit(row, why)));
    match (values, predictor) {
        (Values::Integers(integers), _) => {
            steps(integers.iter().copied().map(Some), "format 1 holds steps of 32 bits only")
                .map(drop)
        }
        (Values::Floats(floats), Predictor::Lag1Zigzag) => scaled_steps(floats, scale).map(drop),
        (Values::Floats(floats), _) => {
            let changes = |value: &f64| f64::from(*value as f32).to_bits() != value.to_bits();
            blame(
                floats.iter().position(changes),
                "no scale of format 1 holds this float and the others",
            )
        }
        (Values::Text(texts), Predictor::CategoryU8) => {
            let overflows = |text: &String| {
                !categories.contains(text)
                    && categories.insert(text.clone())
                    && categories.len() > 256
            };
            // Categories live in the header, which is limited.
            let too_long = texts.iter().position(|text| text.len() > 16 << 10);
            blame(too_long, "a category of format 1 cannot be this long")?;
            blame(texts.iter().position(overflows), "category_u8 holds 256 distinct values only")
        }
        (Values::Text(texts), _) => blame(
            texts.iter().position(|text| text.contains('\0')),
            "free text in format 1 holds no NUL",
        ),
        (Values::Seconds(_), _) => Ok(()),
    }
}
