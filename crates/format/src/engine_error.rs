//! Carrying this crate's errors through DataFusion's.

use std::sync::Arc;

use datafusion_common::DataFusionError;

use crate::error::{Error, ErrorExt, ErrorKind};

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        if let Some(own) = Self::find(&error) {
            return own.clone();
        }
        let kind = match error.find_root() {
            DataFusionError::ResourcesExhausted(_) => ErrorKind::OutOfMemory,
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => ErrorKind::Io,
            _ => ErrorKind::Query,
        };
        Self::new(kind, error.strip_backtrace()).caused_by(Engine(Arc::new(error)))
    }
}

/// Like `into`, but an error that began as DataFusion's own becomes that again, so that callers and
/// a cluster's retries can still recognise it.
pub fn into_engine_error(error: Error) -> DataFusionError {
    match std::error::Error::source(&error).and_then(|source| source.downcast_ref()) {
        Some(Engine(original)) => DataFusionError::Shared(original.clone()),
        None => error.into(),
    }
}

#[derive(Debug)]
struct Engine(Arc<DataFusionError>);

impl std::fmt::Display for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Engine {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.0)
    }
}
