//! Errors of object stores, as messages that say what to do.

use object_store::Error as StoreError;

use crate::error::{Error, ErrorExt, ErrorKind, OptionName};

impl Error {
    pub(super) fn changed() -> Self {
        Self::new(
            ErrorKind::Changed,
            "it was replaced while it was being read; run the query again",
        )
    }

    pub(super) fn already_exists() -> Self {
        Self::new(
            ErrorKind::AlreadyExists,
            format!(
                "it already exists, and replacing it was not asked for ({})",
                OptionName("overwrite")
            ),
        )
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let detail = error.to_string();
        let mentions = |words: &[&str]| words.iter().any(|word| detail.contains(word));
        let failure = |advice: &str| Self::new(ErrorKind::Io, format!("{advice} ({detail})"));
        match &error {
            _ if mentions(&["InvalidObjectState", "BlobArchived"]) => Self::new(
                ErrorKind::Io,
                "it is in an archive storage class such as Glacier; restore it first \
                 (`aws s3api restore-object`), wait for that to finish, and try again",
            ),
            StoreError::NotFound { .. } => Self::new(ErrorKind::NotFound, "no such file or object; check the path"),
            _ if mentions(&["NoSuchBucket"]) => Self::new(ErrorKind::NotFound, "no such bucket; check its name and the endpoint"),
            StoreError::Precondition { .. } => Self::changed(),
            StoreError::AlreadyExists { .. } => Self::already_exists(),
            _ if matches!(error, StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. })
                || mentions(&["403 Forbidden", "401 Unauthorized"]) =>
            {
                failure("access denied; check the credentials and their permissions")
            }
            _ if mentions(&["non-partial response", "Range request not supported"]) => Self::new(
                ErrorKind::Unsupported,
                "the server does not support range requests; download the file, or serve it from one that does",
            ),
            _ => Self::new(ErrorKind::Io, &detail),
        }
        .caused_by(error)
    }
}
