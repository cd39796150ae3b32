//! Errors of object stores, as messages that say what to do.

use object_store::Error as StoreError;

use crate::error::{Error, ErrorExt, ErrorKind, OptionName};

impl Error {
    pub(super) fn changed() -> Self {
        Self::new(
            ErrorKind::Changed,
            "it was replaced or removed while it was being read; run the query again",
        )
    }

    pub(super) fn conflict() -> Self {
        let message =
            "another write has changed it meanwhile, so this one changed nothing; run it again";
        Self::new(ErrorKind::Changed, message)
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

/// Some of a store's refusals come without a kind of their own.
pub(super) fn is_denied(error: &StoreError) -> bool {
    matches!(error, StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. })
        || ["403 Forbidden", "401 Unauthorized"]
            .iter()
            .any(|status| error.to_string().contains(status))
}

/// Whether a store has refused the credentials.
pub fn is_denial(error: &Error) -> bool {
    let source = std::error::Error::source(error);
    source.and_then(|source| source.downcast_ref()).is_some_and(is_denied)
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
            // Every range lay inside the object when it was listed.
            _ if mentions(&["416 Range Not Satisfiable"]) => Self::changed(),
            StoreError::AlreadyExists { .. } => Self::already_exists(),
            _ if is_denied(&error) => {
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
