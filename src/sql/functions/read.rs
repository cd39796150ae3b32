//! `read_permafrost(path [, first [, last]])`

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::ScalarValue;
use permafrost_core::internal::ErrorExt;
use permafrost_core::{Error, ReadOptions, Result};
use tokio::runtime::{Builder, Handle, RuntimeFlavor};

use super::{literals, text, wrong_usage};
use crate::sql::PermafrostTable;

const USAGE: &str =
    "read_permafrost('path', first, last), where rows count from 0 and both ends are included";

#[derive(Debug)]
pub(super) struct ReadFunction;

impl TableFunctionImpl for ReadFunction {
    fn call_with_args(
        &self,
        arguments: TableFunctionArgs,
    ) -> datafusion::error::Result<Arc<dyn TableProvider>> {
        let (path, rows) = match literals(arguments.exprs(), USAGE)?.as_slice() {
            [path] => (text(path, USAGE)?, None),
            [path, first] => (text(path, USAGE)?, Some(row(first)?..=u64::MAX)),
            [path, first, last] if row(first)? <= row(last)? => {
                (text(path, USAGE)?, Some(row(first)?..=row(last)?))
            }
            _ => return Err(wrong_usage(USAGE).into()),
        };
        let runtime = arguments.session().runtime_env();
        Ok(Arc::new(wait_for(PermafrostTable::open_rows(runtime, path, ReadOptions::new(), rows))?))
    }
}

fn row(value: &ScalarValue) -> Result<u64> {
    match value.data_type().is_integer().then(|| value.cast_to(&DataType::UInt64)) {
        Some(Ok(ScalarValue::UInt64(Some(row)))) => Ok(row),
        _ => Err(wrong_usage(USAGE)),
    }
}

/// Table functions are called synchronously, but this one's columns depend on the file.
fn wait_for<T: Send>(future: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let runtime = Handle::try_current()
        .ok()
        .filter(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    // A runtime of one thread is the one being blocked here, so it cannot drive the future.
    let on_own_thread = |runtime: Option<Handle>| {
        std::thread::scope(|scope| {
            let thread = scope.spawn(|| match runtime {
                Some(runtime) => runtime.block_on(future),
                None => Builder::new_current_thread().enable_all().build()?.block_on(future),
            });
            thread.join().map_err(|_| Error::internal("opening the archive failed"))?
        })
    };
    if runtime.is_some() {
        tokio::task::block_in_place(|| on_own_thread(runtime))
    } else {
        on_own_thread(None)
    }
}
