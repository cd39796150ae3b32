//! The options of a `COPY`, which reach the scheduler only inside its file format.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::datasource::file_format::FileFormatFactory;
use datafusion::datasource::file_format::csv::{CsvFormat, CsvFormatFactory};
use datafusion::datasource::file_format::json::{JsonFormat, JsonFormatFactory};
use datafusion::datasource::file_format::parquet::{ParquetFormat, ParquetFormatFactory};
use datafusion::error::Result;
use datafusion_proto::logical_plan::LogicalExtensionCodec;
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, ErrorKind};

use super::PermafrostLogicalCodec;
use crate::sql::copy::FormatFactory;

type Factory = Arc<dyn FileFormatFactory>;
type Options = HashMap<String, String>;

/// A factory that has `options` built in. One that cannot be sent is refused, never dropped.
pub(super) fn with_options(
    factory: Factory,
    options: &Options,
    session: &dyn Session,
) -> Result<Factory> {
    if let Some(own) = factory.downcast_ref::<FormatFactory>() {
        return Ok(Arc::new(own.with_options(options)?));
    }
    if let Some(name) = options.keys().find(|name| !name.starts_with("format.")) {
        return Err(cannot_send(name).into());
    }
    let Some(built_in) = build_in(&factory, options, session)? else {
        return options.keys().next().map_or(Ok(factory), |name| Err(cannot_send(name).into()));
    };
    // An option that did not survive the journey still changes what arrives.
    let (codec, mut bytes) = (PermafrostLogicalCodec::default(), Vec::new());
    codec.try_encode_file_format(&mut bytes, built_in.clone())?;
    let arrived = codec.try_decode_file_format(&bytes, &session.task_ctx())?;
    for (name, value) in options {
        let again = Options::from([(name.clone(), value.clone())]);
        if settings(&arrived, &again, session)? != settings(&arrived, &Options::new(), session)? {
            return Err(cannot_send(name).into());
        }
    }
    Ok(built_in)
}

fn build_in(
    factory: &Factory,
    options: &Options,
    session: &dyn Session,
) -> Result<Option<Factory>> {
    Ok(settings(factory, options, session)?.map(|settings| -> Factory {
        match settings {
            Settings::Csv(csv) => Arc::new(CsvFormatFactory::new_with_options(*csv)),
            Settings::Json(json) => Arc::new(JsonFormatFactory::new_with_options(json)),
            Settings::Parquet(parquet) => {
                Arc::new(ParquetFormatFactory::new_with_options(*parquet))
            }
        }
    }))
}

#[derive(PartialEq)]
enum Settings {
    Csv(Box<datafusion::config::CsvOptions>),
    Json(datafusion::config::JsonOptions),
    Parquet(Box<datafusion::config::TableParquetOptions>),
}

/// What a built-in format makes of its own settings and `options`. Once it has settings, its
/// `create` no longer takes the names that SQL gives, so the options are applied here.
fn settings(
    factory: &Factory,
    options: &Options,
    session: &dyn Session,
) -> Result<Option<Settings>> {
    use datafusion::config::ConfigFileType;
    let format = factory.create(session, &Options::new())?;
    let mut table = session.default_table_options();
    let kind = if let Some(csv) = format.downcast_ref::<CsvFormat>() {
        table.csv = csv.options().clone();
        ConfigFileType::CSV
    } else if let Some(json) = format.downcast_ref::<JsonFormat>() {
        table.json = json.options().clone();
        ConfigFileType::JSON
    } else if let Some(parquet) = format.downcast_ref::<ParquetFormat>() {
        table.parquet = parquet.options().clone();
        ConfigFileType::PARQUET
    } else {
        return Ok(None);
    };
    table.set_config_format(kind.clone());
    table.alter_with_string_hash_map(options)?;
    Ok(Some(match kind {
        ConfigFileType::CSV => Settings::Csv(Box::new(table.csv)),
        ConfigFileType::JSON => Settings::Json(table.json),
        ConfigFileType::PARQUET => Settings::Parquet(Box::new(table.parquet)),
    }))
}

fn cannot_send(option: &str) -> Error {
    let message =
        format!("the option {option:?} cannot be sent to a cluster; run this COPY without one");
    Error::new(ErrorKind::Unsupported, message)
}
