//! `permafrost_audit`, `permafrost_chunks`, `permafrost_columns`, `permafrost_sources` and
//! `permafrost_verify`.
//!
//! Their rows are the Rust reports, serialised, so the names are those of `--json`.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use arrow::json::ReaderBuilder;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use permafrost_core::file::{Inspection, SourceAudit};
use permafrost_core::store::Location;
use permafrost_core::table::{open_locked, verify_all};
use permafrost_format::Result;
use permafrost_format::options::ReadOptions;
use serde::{Deserialize, Serialize};

use super::{literals, text, wrong_usage};
use crate::sql::{read_options, table_at};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Report {
    Audit,
    Chunks,
    Columns,
    Sources,
    Verify,
}

impl Report {
    pub(super) const ALL: [Self; 5] =
        [Self::Sources, Self::Audit, Self::Chunks, Self::Columns, Self::Verify];

    pub(super) fn function_name(self) -> &'static str {
        match self {
            Self::Audit => "permafrost_audit",
            Self::Chunks => "permafrost_chunks",
            Self::Columns => "permafrost_columns",
            Self::Sources => "permafrost_sources",
            Self::Verify => "permafrost_verify",
        }
    }

    fn schema(self) -> SchemaRef {
        use DataType::{Boolean, Float64, Int64, Utf8};
        let fields = |pairs: &[(&str, DataType)]| -> Fields {
            pairs.iter().map(|(name, kind)| Field::new(*name, kind.clone(), true)).collect()
        };
        let list = |item: DataType| DataType::new_list(item, true);
        let record = |pairs: &[(&str, DataType)]| DataType::Struct(fields(pairs));
        let moment = DataType::Timestamp(TimeUnit::Second, Some("UTC".into()));
        #[rustfmt::skip]
        let chunk = [
            ("chunk_id", Int64), ("row_start", Int64), ("row_end", Int64), ("rows", Int64), ("part_key", Utf8),
            ("byte_offset", Int64), ("byte_len", Int64), ("sha256", Utf8),
        ];
        #[rustfmt::skip]
        let column = [
            ("name", Utf8), ("type", Utf8), ("nullable", Boolean), ("predictor", Utf8), ("predictors", list(Utf8)),
            ("depends_on", list(Utf8)), ("stored_bytes", Int64), ("share_pct", Float64), ("null_count", Int64),
            ("lossy", Boolean), ("error_bound", record(&[("relative", Float64), ("absolute", Float64), ("seconds", Int64)])),
        ];
        let by_name = |value: DataType| {
            let (key, value) = (Field::new("key", Utf8, false), Field::new("value", value, true));
            Field::new_map("", "entries", key, value, false, true).data_type().clone()
        };
        #[rustfmt::skip]
        let source = [
            ("name", Utf8), ("bytes", Int64), ("rows", Int64), ("sha256", Utf8), ("settings", by_name(Utf8)),
            ("complete", Boolean), ("extractable", Boolean),
        ];
        let deletion = record(&[("at", moment.clone()), ("rows", Int64)]);
        let lost_rows = list(record(&[("row_start", Int64), ("row_end", Int64)]));
        let loss = record(&[
            ("at", moment.clone()),
            ("rows", Int64),
            ("ranges", lost_rows),
            ("columns", list(Utf8)),
        ]);
        #[rustfmt::skip]
        let audit = [
            ("version", Utf8), ("codec", Utf8), ("quant", Int64), ("freeze_date", moment.clone()), ("orig_rows", Int64),
            ("n_chunks", Int64), ("chunk_rows", Int64), ("file_size_mb", Float64), ("file_bytes", Int64),
            ("original_mb", Float64), ("ratio", Float64), ("columns", list(Utf8)),
            ("col_predictors", by_name(record(&column))), ("partition_col", Utf8), ("partition_cols", list(Utf8)),
            ("partition_keys", list(Utf8)), ("comment", Utf8), ("retention_days", Int64), ("expires_at", moment),
            ("encrypted", Boolean), ("writer", Utf8), ("digest", Utf8), ("index_entries", list(record(&chunk))),
            ("sources", list(record(&source))), ("deletions", list(deletion)), ("losses", list(loss)),
            ("parity_pct", Int64), ("sort_by", list(Utf8)), ("bloom_filter", list(Utf8)),
        ];
        #[rustfmt::skip]
        let damage = record(&[
            ("layer", Utf8), ("chunk", Int64), ("columns", list(Utf8)), ("row_start", Int64), ("row_end", Int64),
            ("part_key", Utf8), ("message", Utf8),
        ]);
        let verdict = [
            ("ok", Boolean),
            ("digest", Utf8),
            ("n_chunks", Int64),
            ("bytes", Int64),
            ("deep", Boolean),
            ("damage", list(damage)),
            ("repairable", Boolean),
            ("cold", Boolean),
        ];
        let own: &[(&str, DataType)] = match self {
            Self::Audit => &audit,
            Self::Chunks => &chunk,
            Self::Columns => &column,
            Self::Sources => &source,
            Self::Verify => &verdict,
        };
        Arc::new(Schema::new(fields(&[&[("path", Utf8)], own].concat())))
    }
}

impl TableFunctionImpl for Report {
    fn call_with_args(
        &self,
        arguments: TableFunctionArgs,
    ) -> datafusion::error::Result<Arc<dyn TableProvider>> {
        let deep_usage = if *self == Self::Verify {
            " or, to decode the values too, ('path', true)"
        } else {
            ""
        };
        let usage = format!("{}('path, folder or glob'){deep_usage}", self.function_name());
        let (location, deep) = match literals(arguments.exprs(), &usage)?.as_slice() {
            [location] => (text(location, &usage)?, false),
            [location, ScalarValue::Boolean(Some(deep))] if *self == Self::Verify => {
                (text(location, &usage)?, *deep)
            }
            _ => return Err(wrong_usage(&usage).into()),
        };
        Ok(Arc::new(ReportTable { report: *self, location: Location::parse(location)?, deep }))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReportTable {
    report: Report,
    location: Location,
    deep: bool,
}

#[derive(Serialize)]
struct InFile<'a, T> {
    path: &'a str,
    #[serde(flatten)]
    row: &'a T,
}

fn in_file<'a, T>(path: &'a str, rows: &'a [T]) -> Vec<InFile<'a, T>> {
    rows.iter().map(|row| InFile { path, row }).collect()
}

impl ReportTable {
    async fn rows(&self, state: &dyn Session) -> Result<Vec<arrow::array::RecordBatch>> {
        let mut decoder = ReaderBuilder::new(self.report.schema()).build_decoder()?;
        let read = read_options(state.config_options(), &ReadOptions::new());
        let survey = table_at(state.runtime_env(), &self.location)?.survey().await?.found()?;
        if self.report == Report::Verify {
            let inspection = Inspection {
                deep: self.deep,
                expected_digest: None,
                read,
                progress: Arc::new(|_| ()),
            };
            decoder.serialize(&verify_all(survey, inspection).await)?;
        } else {
            for archive in open_locked(&survey.into_members()?).await? {
                let archive = match self.report {
                    Report::Audit => archive.unlock_if_keyed(&read).await?,
                    _ => archive.unlock(&read).await?,
                };
                archive.disclose_repair(&read).await?;
                let audit = archive.audit();
                match self.report {
                    Report::Chunks => {
                        decoder.serialize(&in_file(&audit.path, &audit.index_entries))?
                    }
                    Report::Columns => {
                        decoder.serialize(&in_file(&audit.path, &audit.col_predictors))?
                    }
                    Report::Sources => {
                        let sources = Vec::from_iter(audit.sources.iter().map(SourceAudit::from));
                        decoder.serialize(&in_file(&audit.path, &sources))?
                    }
                    Report::Audit | Report::Verify => decoder.serialize(&[audit])?,
                }
            }
        }
        Ok(decoder.flush()?.into_iter().collect())
    }
}

#[async_trait]
impl TableProvider for ReportTable {
    fn schema(&self) -> SchemaRef {
        self.report.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// The files are read here, for each query. The plan then holds only rows, which a cluster
    /// can ship without knowing these functions.
    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        Ok(MemorySourceConfig::try_new_exec(
            &[self.rows(state).await?],
            self.schema(),
            projection.cloned(),
        )?)
    }
}
