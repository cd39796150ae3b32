//! DataFusion's pruning, fed with the bounds of chunks or of files.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, BooleanArray, UInt64Array, make_comparator};
use arrow::compute::{SortOptions, cast, sort};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_expr::expressions::{CastExpr, InListExpr, Literal, TryCastExpr};
use datafusion::physical_expr::utils::{LiteralGuarantee, collect_columns};
use datafusion::physical_expr::{DynamicFilterTracking, PhysicalExpr};
use datafusion::physical_expr_common::physical_expr::{
    snapshot_generation, snapshot_physical_expr,
};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use permafrost_format::layout::bound_type;
use permafrost_format::types::value_type;

/// One entry for each container; null where it is unknown.
pub(super) struct Bounds {
    pub min: Option<ArrayRef>,
    pub max: Option<ArrayRef>,
    pub null_counts: Option<UInt64Array>,
}

/// Things that can be skipped as a whole: the chunks of a file, or the files of a table.
pub(super) trait Containers {
    fn count(&self) -> usize;
    fn row_counts(&self) -> Option<UInt64Array>;
    fn bounds(&self, column: usize) -> Option<Bounds>;
}

/// A predicate, compiled once for all files and partitions and again whenever it changes.
pub(super) struct Pruner {
    predicate: Option<Arc<dyn PhysicalExpr>>,
    schema: SchemaRef,
    compiled: Mutex<Option<(u64, Option<Arc<Compiled>>)>>,
}

struct Compiled {
    predicate: Arc<PruningPredicate>,
    /// The columns whose bounds would mislead it.
    unordered: HashSet<String>,
}

impl Pruner {
    pub(super) fn new(predicate: Option<Arc<dyn PhysicalExpr>>, schema: SchemaRef) -> Self {
        Self { predicate, schema, compiled: Mutex::new(None) }
    }

    /// Whether it has a dynamic filter.
    pub(super) fn may_change(&self) -> bool {
        self.predicate
            .iter()
            .any(|it| DynamicFilterTracking::classify(it).contains_dynamic_filter())
    }

    /// Changes when a dynamic filter does.
    pub(super) fn generation(&self) -> u64 {
        self.predicate.as_ref().map_or(0, snapshot_generation)
    }

    /// For each container, whether it may hold a matching row.
    pub(super) fn may_match(&self, containers: &dyn Containers) -> Vec<bool> {
        let verdicts = self.compiled().and_then(|compiled| {
            compiled
                .predicate
                .prune(&Statistics {
                    containers,
                    schema: &self.schema,
                    unordered: &compiled.unordered,
                })
                .ok()
        });
        verdicts.unwrap_or_else(|| vec![true; containers.count()])
    }

    /// The values among which columns must be.
    pub(super) fn guarantees(&self) -> Vec<LiteralGuarantee> {
        self.compiled()
            .map(|compiled| compiled.predicate.literal_guarantees().to_vec())
            .unwrap_or_default()
    }

    fn compiled(&self) -> Option<Arc<Compiled>> {
        let (predicate, generation) = (self.predicate.as_ref()?, self.generation());
        let mut cached = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        if cached.as_ref().is_none_or(|(known, _)| *known != generation) {
            *cached = Some((generation, self.compile(predicate)));
        }
        cached.as_ref()?.1.clone()
    }

    fn compile(&self, predicate: &Arc<dyn PhysicalExpr>) -> Option<Arc<Compiled>> {
        let snapshot = snapshot_physical_expr(predicate.clone()).ok()?;
        let mut unordered = HashSet::new();
        let note_casts = |node: &Arc<dyn PhysicalExpr>| {
            if (node.is::<CastExpr>() || node.is::<TryCastExpr>())
                && let [inner] = node.children().as_slice()
                && !keeps_order(&inner.data_type(&self.schema)?, &node.data_type(&self.schema)?)
            {
                unordered
                    .extend(collect_columns(inner).iter().map(|column| column.name().to_owned()));
            }
            // A list tells -0.0 from 0.0, and the comparisons that stand for it in pruning do not.
            if let Some(list) = node.downcast_ref::<InListExpr>()
                && list.list().iter().any(is_float_zero)
            {
                unordered
                    .extend(collect_columns(list.expr()).iter().map(|it| it.name().to_owned()));
            }
            Ok(TreeNodeRecursion::Continue)
        };
        snapshot.apply(note_casts).ok()?;
        let predicate =
            PruningPredicateBuilder::new().with_file_schema(self.schema.clone()).build(snapshot)?;
        Some(Arc::new(Compiled { predicate, unordered }))
    }
}

fn is_float_zero(expression: &Arc<dyn PhysicalExpr>) -> bool {
    let value = expression.downcast_ref::<Literal>().map(Literal::value);
    let float = value.filter(|value| value_type(&value.data_type()).is_floating());
    matches!(
        float.map(|it| it.cast_to(&DataType::Float64)),
        Some(Ok(ScalarValue::Float64(Some(0.0))))
    )
}

/// Whether the cast of a bound bounds the casts. DataFusion assumes so for more types than is true.
pub(super) fn keeps_order(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let is_moment =
        |data_type: &DataType| matches!(data_type, Date32 | Date64 | Timestamp(_, None));
    match (from, to) {
        (Dictionary(_, values), _) => keeps_order(values, to),
        (_, Dictionary(_, values)) => keeps_order(from, values),
        (Timestamp(_, Some(_)), Timestamp(_, Some(_))) => true,
        _ => {
            from == to
                || from.is_numeric() && to.is_numeric()
                || is_moment(from) && is_moment(to)
                || from.is_string() && to.is_string()
        }
    }
}

struct Statistics<'a> {
    containers: &'a dyn Containers,
    schema: &'a SchemaRef,
    unordered: &'a HashSet<String>,
}

impl Statistics<'_> {
    fn bounds(&self, column: &Column) -> Option<Bounds> {
        self.containers.bounds(
            self.schema
                .index_of(&column.name)
                .ok()
                .filter(|_| !self.unordered.contains(&column.name))?,
        )
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column)?.min.filter(|bounds| is_comparable(bounds, self.schema, column))
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bounds(column)?.max.filter(|bounds| is_comparable(bounds, self.schema, column))
    }

    fn num_containers(&self) -> usize {
        self.containers.count()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.bounds(column)?.null_counts?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.containers.row_counts()?))
    }

    /// DataFusion expands only short `IN` lists into comparisons; this prunes by the long ones.
    fn contained(&self, column: &Column, values: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        let bounds = self.bounds(column).filter(|_| values.len() > 1)?;
        let (min, max) = (bounds.min?, bounds.max?);
        let values = ScalarValue::iter_to_array(values.iter().cloned()).ok()?;
        if bound_type(values.data_type()) != *min.data_type() || values.null_count() > 0 {
            return None;
        }
        let values = sort(&cast(&values, min.data_type()).ok()?, None).ok()?;
        let against =
            |bounds: &ArrayRef| make_comparator(&values, bounds, SortOptions::default()).ok();
        let (against_min, against_max) = (against(&min)?, against(&max)?);
        let positions: Vec<usize> = (0..values.len()).collect();
        let holds_none = |container: usize| {
            let first = positions.partition_point(|&value| against_min(value, container).is_lt());
            min.is_valid(container)
                && max.is_valid(container)
                && (first == values.len() || against_max(first, container).is_gt())
        };
        Some(
            (0..self.num_containers())
                .map(|container| holds_none(container).then_some(false))
                .collect(),
        )
    }
}

/// DataFusion casts bounds to their column's type, which for these would drop or garble them.
fn is_comparable(bounds: &ArrayRef, schema: &SchemaRef, column: &Column) -> bool {
    !bounds.data_type().is_null()
        && schema.field_with_name(&column.name).is_ok_and(|field| !field.data_type().is_nested())
}
