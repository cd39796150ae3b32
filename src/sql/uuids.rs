//! Comparing a column of UUIDs, which are 16 bytes each, with their usual text.

use arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, lit};
use datafusion::optimizer::AnalyzerRule;
use uuid::Uuid;

pub(crate) const UUID_TYPE: DataType = DataType::FixedSizeBinary(16);

/// The UUID that `value` spells, if it is such text.
pub(crate) fn uuid_in(value: &ScalarValue) -> Option<ScalarValue> {
    let uuid = Uuid::try_parse(value.try_as_str()??).ok()?;
    Some(ScalarValue::FixedSizeBinary(16, Some(uuid.into_bytes().into())))
}

/// It runs before the engine's own rules, which refuse to compare the two types.
#[derive(Debug)]
pub(super) struct UuidRule;

impl AnalyzerRule for UuidRule {
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewrite = |plan: LogicalPlan| {
            let inputs = plan.inputs();
            let mut fields = inputs.iter().flat_map(|input| input.schema().fields());
            if fields.all(|field| *field.data_type() != UUID_TYPE) {
                return Ok(Transformed::no(plan));
            }
            let (schema, names) = (merge_schema(&inputs), NamePreserver::new(&plan));
            plan.map_expressions(|expression| {
                let name = names.save(&expression);
                let rewritten = expression.transform_up(|part| Ok(with_uuids(part, &schema)))?;
                Ok(rewritten.update_data(|expression| name.restore(expression)))
            })
        };
        Ok(plan.transform_up_with_subqueries(rewrite)?.data)
    }

    fn name(&self) -> &str {
        "permafrost_uuids"
    }
}

fn with_uuids(mut expression: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let operands: Vec<&mut Expr> = match &mut expression {
        Expr::BinaryExpr(it) if it.op.supports_propagation() => vec![&mut it.left, &mut it.right],
        Expr::InList(it) => it.list.iter_mut().chain([&mut *it.expr]).collect(),
        Expr::Between(it) => vec![&mut it.expr, &mut it.low, &mut it.high],
        _ => Vec::new(),
    };
    if !operands.iter().any(|it| it.get_type(schema).is_ok_and(|own| own == UUID_TYPE)) {
        return Transformed::no(expression);
    }
    for operand in operands {
        if let Some(uuid) = operand.as_literal().and_then(uuid_in) {
            *operand = lit(uuid);
        }
    }
    Transformed::yes(expression)
}
