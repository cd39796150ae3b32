//! Arrow types for the Parquet columns that the `parquet` crate's own choice would change.
//!
//! It reads an `INT96` as nanoseconds, which wrap beyond 2262, and an `INTERVAL` without its months.

use arrow::datatypes::{DataType, Field, IntervalUnit, Schema, TimeUnit};
use parquet::basic::Type as PhysicalType;
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{FixedLenByteArray, FixedLenByteArrayType, Int96, Int96Type};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::SchemaDescriptor;
use permafrost_format::{Error, ErrorExt, Result};

use super::catching_panics;
use crate::import::batch::BATCH_ROWS;
use crate::import::stored::StoredBytes;
use crate::nested::map_leaves;

/// `schema`, with types that hold every value of `file`. Doubtful columns are read to find out.
pub(super) fn exact_schema(
    schema: &Schema,
    columns: &SchemaDescriptor,
    file: &StoredBytes,
) -> Result<Schema> {
    let mut columns = columns.columns().iter().enumerate();
    let mut exact = |leaf: Field| {
        let data_type = match (leaf.data_type(), columns.next()) {
            (DataType::Timestamp(TimeUnit::Nanosecond, zone), Some((index, column)))
                if column.physical_type() == PhysicalType::INT96 =>
            {
                DataType::Timestamp(timestamp_unit(file, index)?, zone.clone())
            }
            (DataType::Interval(IntervalUnit::DayTime), Some((index, _))) => {
                DataType::Interval(interval_unit(file, index)?)
            }
            (other, _) => other.clone(),
        };
        Ok(leaf.with_data_type(data_type))
    };
    let fields = schema
        .fields()
        .iter()
        .map(|field| map_leaves(field, &mut exact).map_err(|error| error.in_column(field.name())));
    Ok(Schema::new_with_metadata(fields.collect::<Result<Vec<_>>>()?, schema.metadata().clone()))
}

fn timestamp_unit(file: &StoredBytes, column: usize) -> Result<TimeUnit> {
    let (mut fits_nanoseconds, mut fits_microseconds) = (true, true);
    for_each_value::<Int96Type>(file, column, |moment: &Int96| {
        let seconds = moment.to_seconds();
        fits_nanoseconds &= moment.to_nanos().div_euclid(1_000_000_000) == seconds;
        fits_microseconds &= moment.to_micros().div_euclid(1_000_000) == seconds
            && moment.to_micros().wrapping_mul(1000) == moment.to_nanos();
    })?;
    match (fits_nanoseconds, fits_microseconds) {
        (true, _) => Ok(TimeUnit::Nanosecond),
        (_, true) => Ok(TimeUnit::Microsecond),
        _ => Err(no_type("both nanoseconds and years outside 1678 to 2261")),
    }
}

fn interval_unit(file: &StoredBytes, column: usize) -> Result<IntervalUnit> {
    let (mut has_months, mut has_days) = (false, false);
    for_each_value::<FixedLenByteArrayType>(file, column, |interval: &FixedLenByteArray| {
        has_months |= interval.data().iter().take(4).any(|&byte| byte != 0);
        has_days |= interval.data().iter().skip(4).any(|&byte| byte != 0);
    })?;
    match (has_months, has_days) {
        (false, _) => Ok(IntervalUnit::DayTime),
        (_, false) => Ok(IntervalUnit::YearMonth),
        _ => Err(no_type("intervals of both months and days")),
    }
}

fn no_type(what: &str) -> Error {
    Error::input(format!("it holds {what}, which cannot be read exactly; export it as text"))
}

fn for_each_value<T: parquet::data_type::DataType>(
    file: &StoredBytes,
    column: usize,
    mut visit: impl FnMut(&T::T),
) -> Result<()> {
    catching_panics("Parquet", || {
        let reader = SerializedFileReader::new(file.clone())?;
        for group in 0..reader.num_row_groups() {
            let pages = reader.get_row_group(group)?.get_column_reader(column)?;
            let mut pages = get_typed_column_reader::<T>(pages);
            loop {
                let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
                let (.., levels) = pages.read_records(
                    BATCH_ROWS,
                    Some(&mut defined),
                    Some(&mut repeated),
                    &mut values,
                )?;
                if levels == 0 {
                    break;
                }
                values.iter().for_each(&mut visit);
            }
        }
        Ok::<_, ParquetError>(())
    })
}
