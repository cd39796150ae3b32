//! Errors of object stores, as messages that say what to do.

use object_store::Error as StoreError;
use object_store::path::Error as PathError;
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName};

pub(crate) fn changed() -> Error {
    let message = "it was replaced or removed while it was being read; run the query again";
    Error::new(ErrorKind::Changed, message)
}

pub(crate) fn conflict() -> Error {
    let message =
        "another write has changed it meanwhile, so this one changed nothing; run it again";
    Error::new(ErrorKind::Changed, message)
}

pub(crate) fn already_exists() -> Error {
    let option = OptionName("overwrite");
    let message = format!("it already exists, and replacing it was not asked for ({option})");
    Error::new(ErrorKind::AlreadyExists, message)
}

pub(crate) fn not_found() -> Error {
    Error::new(ErrorKind::NotFound, "no such file or object; check the path")
}

/// Some of a store's refusals come without a kind of their own.
fn is_denied(error: &StoreError) -> bool {
    matches!(error, StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. })
        || ["403 Forbidden", "401 Unauthorized"]
            .iter()
            .any(|status| error.to_string().contains(status))
}

/// S3 says so with the status of a denial, and Azure with that of a conflict.
pub(super) fn is_cold(error: &StoreError) -> bool {
    let answer = error.to_string();
    ["InvalidObjectState", "BlobArchived", "BlobBeingRehydrated"]
        .iter()
        .any(|code| answer.contains(&format!("<Code>{code}<")))
}

/// Whether a retention lock or a legal hold forbids it, in the words of S3, MinIO, GCS or Azure.
pub(super) fn is_locked(error: &StoreError) -> bool {
    let answer = error.to_string().to_lowercase();
    let answer = answer.split_once("<error>").map_or("", |(_, body)| body);
    [
        "by object lock",
        "worm protected",
        "retentionpolicynotmet",
        "underactivehold",
        "blobimmutable",
    ]
    .iter()
    .any(|words| answer.contains(words))
}

/// Whether a store has refused the credentials.
pub fn is_denial(error: &Error) -> bool {
    let source = std::error::Error::source(error);
    let error = source.and_then(|source| source.downcast_ref());
    error.is_some_and(|error| is_denied(error) && !is_locked(error) && !is_cold(error))
}

/// For a question whose answer decides what a finished write reports.
pub(crate) async fn insist<T, F: Future<Output = Result<T, Error>>>(
    mut ask: impl FnMut() -> F,
) -> Result<T, Error> {
    match ask().await {
        Err(_) => ask().await,
        answer => answer,
    }
}

/// A store's error as ours.
pub fn store_error(error: StoreError) -> Error {
    let detail = error.to_string();
    let mentions = |words: &[&str]| words.iter().any(|word| detail.contains(word));
    let failure = |advice: &str| Error::new(ErrorKind::Io, format!("{advice} ({detail})"));
    let explained = match &error {
        _ if is_cold(&error) => Error::new(
            ErrorKind::Cold,
            "it is in cold storage; have the store restore it, as `permafrost retrieve` does",
        ),
        _ if is_locked(&error) => failure(
            "a retention lock or a legal hold on the bucket or the object forbids this change",
        ),
        StoreError::InvalidPath {
            source: PathError::BadSegment { path, .. } | PathError::EmptySegment { path },
        } => Error::input(format!(
            "the key {path:?} holds a control character, `//` or `.` as a folder, and cannot be \
             listed; rename it or move it away with the store's own tool"
        )),
        StoreError::NotFound { .. } => not_found(),
        _ if mentions(&["NoSuchBucket"]) => {
            Error::new(ErrorKind::NotFound, "no such bucket; check its name and the endpoint")
        }
        StoreError::Precondition { .. } => changed(),
        // Every range lay inside the object when it was listed.
        _ if mentions(&["416 Range Not Satisfiable"]) => changed(),
        StoreError::AlreadyExists { .. } => already_exists(),
        _ if is_denied(&error) => {
            failure("access denied; check the credentials and their permissions")
        }
        _ if mentions(&["non-partial response", "Range request not supported"]) => Error::new(
            ErrorKind::Unsupported,
            "the server does not support range requests; download the file, or serve it from one \
             that does",
        ),
        StoreError::NotImplemented { .. } | StoreError::NotSupported { .. } => {
            Error::new(ErrorKind::Unsupported, &detail)
        }
        _ => Error::new(ErrorKind::Io, &detail),
    };
    explained.caused_by(error)
}
