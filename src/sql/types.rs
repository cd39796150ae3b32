//! Lists of columns with the SQL names of their types.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::ExprSchemable;
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::{self, CastKind, ExprWithAlias, TimezoneInfo, Value};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use permafrost_format::options::parse_column_names;
use permafrost_format::{Error, ErrorExt, OptionName, Result};

const OPTION: OptionName = OptionName("types");

/// Parses `COLUMN=TYPE,…` for [`InputOptions::with_types`](crate::InputOptions::with_types).
///
/// A type is named as in DataFusion's SQL. One with a time zone holds its instants in UTC.
///
/// ```
/// use datafusion::arrow::datatypes::DataType;
///
/// let types = datafusion_permafrost::parse_column_types("total=decimal(12,2), cep=text")?;
/// assert_eq!(types, [("total".into(), DataType::Decimal128(12, 2)), ("cep".into(), DataType::Utf8)]);
/// # Ok::<(), datafusion_permafrost::Error>(())
/// ```
pub fn parse_column_types(list: &str) -> Result<Vec<(String, DataType)>> {
    let (mut types, mut rest) = (Vec::new(), list.trim());
    while !rest.is_empty() {
        let malformed = || Error::option(format!("{OPTION}: expected COLUMN=TYPE at {rest:?}"));
        let (name, after) = split_outside_quotes(rest, |mark, _| mark == '=');
        let [name] = parse_column_names(name)?.try_into().map_err(|_| malformed())?;
        let (sql_name, after) =
            split_outside_quotes(after, |mark, depth| mark == ',' && depth == 0);
        if sql_name.trim().is_empty() {
            return Err(malformed());
        }
        let unknown = |cause| {
            Error::option(format!("{OPTION}: {:?} is no SQL type ({cause})", sql_name.trim()))
        };
        types.push((name, parse_type(sql_name).map_err(unknown)?));
        rest = after.trim();
    }
    Ok(types)
}

/// Splits at the first mark that `is_end` takes, given the brackets that are open there.
fn split_outside_quotes(text: &str, is_end: impl Fn(char, i32) -> bool) -> (&str, &str) {
    let (mut depth, mut is_quoted) = (0, false);
    for (place, mark) in text.char_indices() {
        match mark {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '<' => depth += 1,
            ')' | '>' => depth -= 1,
            _ if is_end(mark, depth) => return (&text[..place], &text[place + 1..]),
            _ => {}
        }
    }
    (text, "")
}

/// DataFusion converts a type only as a part of an expression, so this builds a cast around it.
fn parse_type(sql_name: &str) -> datafusion::error::Result<DataType> {
    let mut parser = Parser::new(&GenericDialect).try_with_sql(sql_name)?;
    let data_type = parser.parse_data_type()?;
    parser.expect_token(&Token::EOF)?;
    let is_zoned = matches!(
        data_type,
        ast::DataType::Timestamp(_, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone)
    );
    let null = Box::new(ast::Expr::value(Value::Null));
    let expr =
        ast::Expr::Cast { kind: CastKind::Cast, expr: null, data_type, array: false, format: None };
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.map_string_types_to_utf8view", false);
    let (state, nothing) =
        (SessionStateBuilder::new().with_config(config).build(), DFSchema::empty());
    let cast =
        state.create_logical_expr_from_sql_expr(ExprWithAlias { expr, alias: None }, &nothing)?;
    Ok(match cast.get_type(&nothing)? {
        DataType::Timestamp(unit, None) if is_zoned => {
            DataType::Timestamp(unit, Some("UTC".into()))
        }
        other => other,
    })
}
