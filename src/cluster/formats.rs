//! The options of a `COPY`, which reach the scheduler only inside its file format.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::GetExt;
use datafusion::common::file_options::csv_writer::CsvWriterOptions;
use datafusion::common::file_options::json_writer::JsonWriterOptions;
use datafusion::datasource::file_format::csv::{CsvFormat, CsvFormatFactory};
use datafusion::datasource::file_format::json::{JsonFormat, JsonFormatFactory};
use datafusion::datasource::file_format::parquet::{ParquetFormat, ParquetFormatFactory};
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory};
use datafusion::error::Result;
use datafusion_proto_common::protobuf_common as wire;
use permafrost_format::{Error, ErrorExt, ErrorKind};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::sql::copy::FormatFactory;

type Factory = Arc<dyn FileFormatFactory>;
type Options = HashMap<String, String>;

/// A factory that has `options` built in. One that cannot be sent is refused, never dropped.
pub(super) fn with_options(
    factory: Factory,
    options: Options,
    session: &dyn Session,
) -> Result<Factory> {
    if let Some(own) = factory.downcast_ref::<FormatFactory>() {
        return Ok(Arc::new(own.with_options(&options)?));
    }
    let Some(kind) = Kind::of(&factory) else {
        return options.keys().next().map_or(Ok(factory), |name| Err(cannot_send(name).into()));
    };
    let default = settings(&*factory.create(session, &Options::new())?)?;
    for (name, value) in &options {
        let alone = Options::from([(name.clone(), value.clone())]);
        let set = settings(&*factory.create(session, &alone)?)?;
        if !name.starts_with("format.") || set.meant != default.meant && set.sent == default.sent {
            return Err(cannot_send(name).into());
        }
    }
    Ok(Arc::new(BuiltInFormat { kind, options }))
}

fn cannot_send(option: &str) -> Error {
    let message =
        format!("the option {option:?} cannot be sent to a cluster; run this COPY without one");
    Error::new(ErrorKind::Unsupported, message)
}

/// How a format writes: as it knows that itself, and as the scheduler tells an executor.
#[derive(Default)]
struct Settings {
    meant: String,
    sent: Vec<u8>,
}

fn settings(format: &dyn FileFormat) -> Result<Settings> {
    let mut settings = Settings::default();
    if let Some(csv) = format.downcast_ref::<CsvFormat>() {
        let own = CsvWriterOptions::try_from(csv.options())?;
        settings = Settings {
            meant: format!("{own:?}"),
            sent: wire::CsvWriterOptions::try_from(&own)?.encode_to_vec(),
        };
    } else if let Some(json) = format.downcast_ref::<JsonFormat>() {
        let own = JsonWriterOptions::try_from(json.options())?;
        settings = Settings {
            meant: format!("{own:?}"),
            sent: wire::JsonWriterOptions::try_from(&own)?.encode_to_vec(),
        };
    } else if let Some(own) = format.downcast_ref::<ParquetFormat>().map(ParquetFormat::options) {
        settings = Settings {
            meant: format!("{own:?}"),
            sent: wire::TableParquetOptions::try_from(own)?.encode_to_vec(),
        };
    }
    Ok(settings)
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Kind {
    Csv,
    Json,
    Parquet,
}

impl Kind {
    /// `None` for any other factory, and for one that has settings of its own.
    fn of(factory: &Factory) -> Option<Self> {
        let csv = factory.downcast_ref::<CsvFormatFactory>().filter(|csv| csv.options.is_none());
        let json =
            factory.downcast_ref::<JsonFormatFactory>().filter(|json| json.options.is_none());
        let parquet = factory
            .downcast_ref::<ParquetFormatFactory>()
            .filter(|parquet| parquet.options.is_none());
        csv.map(|_| Self::Csv).or(json.map(|_| Self::Json)).or(parquet.map(|_| Self::Parquet))
    }

    fn factory(self) -> Factory {
        match self {
            Self::Csv => Arc::new(CsvFormatFactory::new()),
            Self::Json => Arc::new(JsonFormatFactory::new()),
            Self::Parquet => Arc::new(ParquetFormatFactory::new()),
        }
    }
}

/// One of DataFusion's formats with a statement's options as they were written. DataFusion's own
/// message for a CSV format changes its quoting on the way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BuiltInFormat {
    kind: Kind,
    options: Options,
}

impl GetExt for BuiltInFormat {
    fn get_ext(&self) -> String {
        self.kind.factory().get_ext()
    }
}

impl FileFormatFactory for BuiltInFormat {
    fn create(&self, session: &dyn Session, _: &Options) -> Result<Arc<dyn FileFormat>> {
        self.kind.factory().create(session, &self.options)
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        FileFormatFactory::default(&*self.kind.factory())
    }
}
