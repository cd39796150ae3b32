//! What S3, Azure and GCS say of an object's class, and the requests that restore one.

use std::sync::{Arc, OnceLock, Weak};

use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use object_store::CredentialProvider;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::azure::{AzureAuthorizer, AzureCredential};
use object_store::client::{HttpClient, HttpError, HttpErrorKind, HttpRequest, HttpResponse};
use permafrost_core::store::{FileState, Inquiry, Restore, RestoreTier, Standing};

/// Set once the store is built. The credentials may use its transport, so they are held weakly.
pub(super) type SharedSigner = Arc<OnceLock<Signer>>;

#[derive(Debug)]
pub(super) enum Signer {
    S3(Weak<dyn CredentialProvider<Credential = AwsCredential>>),
    Azure(Weak<dyn CredentialProvider<Credential = AzureCredential>>),
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn standing_in(headers: &HeaderMap) -> Standing {
    let header = |name: &str| text(headers, name);
    let azure_tier =
        header("x-ms-access-tier").filter(|_| header("x-ms-access-tier-inferred") != Some("true"));
    let is_archived = matches!(header("x-amz-storage-class"), Some("GLACIER" | "DEEP_ARCHIVE"))
        || header("x-amz-archive-status").is_some()
        || azure_tier.is_some_and(|tier| tier.eq_ignore_ascii_case("archive"));
    let state = match header("x-amz-restore") {
        _ if !is_archived => FileState::Warm,
        Some(restore) if restore.contains(r#"ongoing-request="false""#) => FileState::Warm,
        None if header("x-ms-archive-status").is_none() => FileState::Cold,
        _ => FileState::Restoring,
    };
    let class = header("x-amz-storage-class").or(header("x-goog-storage-class")).or(azure_tier);
    Standing { state, class: class.map(str::to_owned) }
}

/// Sends `head`, and answers its `inquiry`. A refused restore is returned in the place of its response.
pub(super) async fn inquire(
    client: &HttpClient,
    signer: &SharedSigner,
    head: HttpRequest,
    inquiry: Inquiry,
) -> Result<HttpResponse, HttpError> {
    let response = client.execute(head.clone()).await?;
    if !response.status().is_success() {
        return Ok(response);
    }
    let mut standing = standing_in(response.headers());
    if let Some((restore, signer)) = inquiry.restore.zip(signer.get())
        && standing.state == FileState::Cold
    {
        let request = match signer {
            Signer::S3(keys) => for_s3(head, response.headers(), restore, keys).await?,
            Signer::Azure(keys) => for_azure(head, restore, keys).await?,
        };
        let (answer, body) = client.execute(request).await?.into_parts();
        let body = body.bytes().await?;
        let is_under_way = |code: &&str| String::from_utf8_lossy(&body).contains(code);
        if !answer.status.is_success()
            && (answer.status != StatusCode::CONFLICT
                || !["RestoreAlreadyInProgress", "BlobBeingRehydrated"].iter().any(is_under_way))
        {
            return Ok(HttpResponse::from_parts(answer, body.into()));
        }
        standing.state = FileState::Restoring;
    }
    inquiry.answer.get_or_init(|| standing);
    Ok(response)
}

fn failure(error: impl std::error::Error + Send + Sync + 'static) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, error)
}

async fn credential<T>(
    keys: &Weak<dyn CredentialProvider<Credential = T>>,
) -> Result<Arc<T>, HttpError> {
    let keys = keys.upgrade().ok_or_else(|| failure(std::io::Error::other("the store is gone")))?;
    keys.get_credential().await.map_err(failure)
}

fn add_parameter(request: &mut HttpRequest, parameter: &str) -> Result<(), HttpError> {
    let mark = if request.uri().query().is_some() { '&' } else { '?' };
    *request.uri_mut() = format!("{}{mark}{parameter}", request.uri()).parse().map_err(failure)?;
    Ok(())
}

/// The `HEAD` request has the object's address, and shows how it is signed.
async fn for_s3(
    head: HttpRequest,
    object: &HeaderMap,
    Restore { days, tier }: Restore,
    keys: &Weak<dyn CredentialProvider<Credential = AwsCredential>>,
) -> Result<HttpRequest, HttpError> {
    // Intelligent-Tiering moves an object back for good, and refuses a number of days.
    let days = match object.contains_key("x-amz-archive-status") {
        true => String::new(),
        false => format!("<Days>{days}</Days>"),
    };
    let body = format!(
        "<RestoreRequest xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">{days}\
         <GlacierJobParameters><Tier>{tier:?}</Tier></GlacierJobParameters></RestoreRequest>"
    );
    let mut request = HttpRequest::new(body.into());
    (*request.method_mut(), *request.uri_mut()) = (Method::POST, head.uri().clone());
    add_parameter(&mut request, "restore=")?;
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/xml"));

    // The scope ends with `/region/s3/aws4_request`.
    let scope = text(head.headers(), "authorization").and_then(|it| it.split_once("/aws4_request"));
    if let Some(region) = scope.and_then(|(scope, _)| scope.rsplit('/').nth(1)) {
        AwsAuthorizer::new(&*credential(keys).await?, "s3", region)
            .with_request_payer(head.headers().contains_key("x-amz-request-payer"))
            .authorize(&mut request, None);
    }
    Ok(request)
}

/// A token or a shared access signature holds for this request too. An account's key signs it anew.
async fn for_azure(
    mut request: HttpRequest,
    restore: Restore,
    keys: &Weak<dyn CredentialProvider<Credential = AzureCredential>>,
) -> Result<HttpRequest, HttpError> {
    *request.method_mut() = Method::PUT;
    add_parameter(&mut request, "comp=tier")?;
    let priority = if restore.tier == RestoreTier::Expedited { "High" } else { "Standard" };
    let headers = request.headers_mut();
    headers.insert("x-ms-access-tier", HeaderValue::from_static("Hot"));
    headers.insert("x-ms-rehydrate-priority", HeaderValue::from_static(priority));
    headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));

    let signature = text(headers, "authorization").and_then(|it| it.strip_prefix("SharedKey "));
    if let Some(account) = signature.and_then(|it| Some(it.split_once(':')?.0.to_owned())) {
        headers.remove(AUTHORIZATION);
        AzureAuthorizer::new(&*credential(keys).await?, &account).authorize(&mut request);
    }
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_store_says_it_in_its_own_words() {
        use FileState::*;
        let (class, tier) = ("x-amz-storage-class", "x-ms-access-tier");
        let restored = r#"ongoing-request="false", expiry-date="Fri, 21 Dec 2012 00:00:00 GMT""#;
        let cases: [(&[(&str, &str)], _, _); 9] = [
            (&[], Warm, None),
            (&[(class, "GLACIER_IR")], Warm, Some("GLACIER_IR")),
            (&[(class, "GLACIER")], Cold, Some("GLACIER")),
            (
                &[(class, "GLACIER"), ("x-amz-restore", r#"ongoing-request="true""#)],
                Restoring,
                Some("GLACIER"),
            ),
            (&[(class, "GLACIER"), ("x-amz-restore", restored)], Warm, Some("GLACIER")),
            (
                &[(class, "INTELLIGENT_TIERING"), ("x-amz-archive-status", "ARCHIVE_ACCESS")],
                Cold,
                Some("INTELLIGENT_TIERING"),
            ),
            (&[("x-goog-storage-class", "ARCHIVE")], Warm, Some("ARCHIVE")),
            (&[(tier, "Hot"), ("x-ms-access-tier-inferred", "true")], Warm, None),
            (
                &[(tier, "Archive"), ("x-ms-archive-status", "rehydrate-pending-to-hot")],
                Restoring,
                Some("Archive"),
            ),
        ];
        for (headers, state, class) in cases {
            let parsed =
                headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            let found = standing_in(&parsed.collect());
            assert_eq!((found.state, found.class.as_deref()), (state, class), "{headers:?}");
        }
    }
}
