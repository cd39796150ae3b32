//! Scans and writes on their way from the scheduler to executors.

use std::path::PathBuf;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion_proto::physical_plan::from_proto::parse_physical_expr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr;
use datafusion_proto::physical_plan::{
    AsExecutionPlan, PhysicalExtensionCodec, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::PhysicalPlanNode;
use object_store::ObjectMeta;
use permafrost_format::options::WriteOptions;
use permafrost_format::{Error, ErrorExt};
use serde::{Deserialize, Serialize};

use super::wire::{self, Proto};
use crate::ReadOptions;
use crate::sql::copy::{ArchiveSink, Destination, InOrderExec, StageExec, Write};
use crate::sql::scan::{ArchiveSource, ScanAggregateExec, ScanFile, ScanSettings};

/// Serialises Permafrost's scans and writes, and leaves the rest to another codec.
#[derive(Debug)]
pub struct PermafrostPhysicalCodec {
    inner: Arc<dyn PhysicalExtensionCodec>,
    key_file: Option<PathBuf>,
}

impl PermafrostPhysicalCodec {
    /// Hands what is not Permafrost's to `inner`. The default is Ballista's own codec.
    pub fn new(inner: Arc<dyn PhysicalExtensionCodec>) -> Self {
        Self { inner, key_file: None }
    }

    /// The key file of this process, which the plans that it decodes use in place of their own.
    pub fn with_key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.key_file = Some(path.into());
        self
    }
}

impl Default for PermafrostPhysicalCodec {
    fn default() -> Self {
        Self::new(Arc::new(BallistaPhysicalExtensionCodec::default()))
    }
}

#[derive(Serialize, Deserialize)]
enum Node {
    Scan(Scan),
    Sink {
        write: WriteNode,
        only_commits: bool,
    },
    Stage(WriteNode),
    InOrder(Proto),
    /// With an empty input in the place of its scan.
    Aggregate(Proto),
}

#[derive(Serialize, Deserialize)]
struct Scan {
    store: String,
    schema: Proto,
    settings: ScanSettings,
    projection: Vec<(Proto, String)>,
    filter: Option<Proto>,
    limit: Option<usize>,
    groups: Vec<Vec<File>>,
}

#[derive(Serialize, Deserialize)]
struct File {
    path: String,
    size: u64,
    modified: (i64, u32),
    e_tag: Option<String>,
    range: Option<(i64, i64)>,
    details: ScanFile,
}

#[derive(Serialize, Deserialize)]
struct WriteNode(Proto, Destination, WriteOptions);

impl WriteNode {
    fn new(write: &Write) -> Result<Self> {
        Ok(Self(Proto::of_schema(&write.schema)?, write.destination.clone(), write.options.clone()))
    }

    fn into_write(self, key_file: &Option<PathBuf>) -> Result<Write> {
        let options = key_file.iter().fold(self.2, WriteOptions::with_key_file);
        Ok(Write { schema: self.0.to_schema()?, destination: self.1, options, replaced: None })
    }
}

impl File {
    fn new(file: &datafusion::datasource::listing::PartitionedFile) -> Result<Self> {
        let meta = &file.object_meta;
        Ok(Self {
            path: meta.location.to_string(),
            size: meta.size,
            modified: (meta.last_modified.timestamp(), meta.last_modified.timestamp_subsec_nanos()),
            e_tag: meta.e_tag.clone(),
            range: file.range.as_ref().map(|range| (range.start, range.end)),
            details: ScanFile::of(file)?.clone(),
        })
    }

    fn into_file(self) -> Result<datafusion::datasource::listing::PartitionedFile> {
        let last_modified =
            chrono::DateTime::from_timestamp(self.modified.0, self.modified.1).unwrap_or_default();
        let location = object_store::path::Path::parse(self.path)?;
        let meta = ObjectMeta {
            location,
            last_modified,
            size: self.size,
            e_tag: self.e_tag,
            version: None,
        };
        let file = datafusion::datasource::listing::PartitionedFile::new_from_meta(meta)
            .with_extension(self.details);
        Ok(self.range.into_iter().fold(file, |file, (start, end)| file.with_range(start, end)))
    }
}

impl PermafrostPhysicalCodec {
    fn describe(&self, plan: &Arc<dyn ExecutionPlan>) -> Result<Option<Node>> {
        let config = plan
            .downcast_ref::<DataSourceExec>()
            .and_then(|exec| exec.data_source().downcast_ref::<FileScanConfig>());
        if let Some((config, source)) = config
            .and_then(|config| Some((config, config.file_source.downcast_ref::<ArchiveSource>()?)))
        {
            return self.describe_scan(config, source).map(|scan| Some(Node::Scan(scan)));
        }
        if let Some(sink) = plan
            .downcast_ref::<DataSinkExec>()
            .and_then(|exec| exec.sink().downcast_ref::<ArchiveSink>())
        {
            return Ok(Some(Node::Sink {
                write: WriteNode::new(&sink.write)?,
                only_commits: sink.only_commits,
            }));
        }
        if let Some(stage) = plan.downcast_ref::<StageExec>() {
            return Ok(Some(Node::Stage(WriteNode::new(&stage.write)?)));
        }
        if let Some(ScanAggregateExec { aggregate, .. }) = plan.downcast_ref() {
            let nothing = Arc::new(EmptyExec::new(aggregate.input().schema()));
            let alone = ScanAggregateExec::on_input(aggregate.clone(), vec![nothing])?;
            let alone = PhysicalPlanNode::try_from_physical_plan(alone, self)?;
            return Ok(Some(Node::Aggregate(Proto::new(&alone))));
        }
        let inner = plan
            .downcast_ref::<InOrderExec>()
            .map(|exec| PhysicalPlanNode::try_from_physical_plan(exec.plan.clone(), self));
        Ok(inner.transpose()?.map(|inner| Node::InOrder(Proto::new(&inner))))
    }

    fn describe_scan(&self, config: &FileScanConfig, source: &ArchiveSource) -> Result<Scan> {
        let expression = |expression: &Arc<dyn PhysicalExpr>| {
            serialize_physical_expr(expression, self).map(|node| Proto::new(&node))
        };
        let projection = source
            .projection
            .iter()
            .map(|projected| Ok((expression(&projected.expr)?, projected.alias.clone())));
        Ok(Scan {
            store: config.object_store_url.to_string(),
            schema: Proto::of_schema(source.table_schema.file_schema())?,
            settings: source.settings.clone(),
            projection: projection.collect::<Result<_>>()?,
            filter: source.filter.as_ref().map(expression).transpose()?,
            limit: config.limit,
            groups: config
                .file_groups
                .iter()
                .map(|group| group.iter().map(File::new).collect())
                .collect::<Result<_>>()?,
        })
    }

    fn restore_scan(
        &self,
        mut scan: Scan,
        context: &TaskContext,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        scan.settings.read =
            self.key_file.iter().fold(scan.settings.read, ReadOptions::with_key_file);
        let store = ObjectStoreUrl::parse(scan.store)?;
        crate::sql::store_for(&context.runtime_env(), store.as_ref())?;
        let mut source =
            ArchiveSource::new(scan.schema.to_schema()?, scan.settings, context.runtime_env());
        let schema = source.table_schema.table_schema().clone();
        let expression = |proto: &Proto| parse_physical_expr(&proto.get()?, context, &schema, self);
        let projection = scan
            .projection
            .iter()
            .map(|(proto, alias)| Ok(ProjectionExpr::new(expression(proto)?, alias)));
        source.projection = ProjectionExprs::new(projection.collect::<Result<Vec<_>>>()?);
        let source = source
            .with_filters(scan.filter.iter().map(expression).collect::<Result<_>>()?, Vec::new());
        let group = |files: Vec<File>| {
            files.into_iter().map(File::into_file).collect::<Result<_>>().map(FileGroup::new)
        };
        let groups = scan.groups.into_iter().map(group).collect::<Result<_>>()?;
        let config = FileScanConfigBuilder::new(store, Arc::new(source))
            .with_file_groups(groups)
            .with_limit(scan.limit);
        // A task may run only some of its partitions, so they must not share their files.
        Ok(DataSourceExec::from_data_source(config.with_preserve_order(true).build()))
    }
}

impl PhysicalExtensionCodec for PermafrostPhysicalCodec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let input =
            || inputs.first().cloned().ok_or_else(|| Error::internal("a write has no input"));
        match wire::decode(bytes)? {
            None => self.inner.try_decode(bytes, inputs, context, converter),
            Some(Node::Scan(scan)) => self.restore_scan(scan, context),
            Some(Node::Stage(write)) => {
                Ok(Arc::new(StageExec::new(input()?, write.into_write(&self.key_file)?)))
            }
            Some(Node::InOrder(plan)) => Ok(Arc::new(InOrderExec::new(
                plan.get::<PhysicalPlanNode>()?.try_into_physical_plan(context, self)?,
            ))),
            Some(Node::Aggregate(plan)) => {
                let alone =
                    plan.get::<PhysicalPlanNode>()?.try_into_physical_plan(context, self)?;
                ScanAggregateExec::on_input(alone, inputs.to_vec())
            }
            Some(Node::Sink { write, only_commits }) => {
                let sink = if only_commits { ArchiveSink::committing } else { ArchiveSink::new };
                Ok(Arc::new(DataSinkExec::new(
                    input()?,
                    Arc::new(sink(write.into_write(&self.key_file)?)),
                    None,
                )))
            }
        }
    }

    fn try_encode(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        match self.describe(&plan)? {
            Some(node) => wire::encode(&node, out),
            None => self.inner.try_encode(plan, out, converter),
        }
    }
}
