//! DataFusion's registry knows a store by its scheme, host and port. Azure names a container before
//! the host, as in `abfss://container@account…`, so such a store gets a scheme of its own.

use std::sync::Arc;

use object_store::ObjectStore;
use url::Url;

/// The URL under which the store for `url`, and no other, is registered.
pub(crate) fn key_of(url: &Url) -> Url {
    let rest = &url[url::Position::BeforeHost..];
    let key = match url.username() {
        "" => None,
        name => format!("{}+{}://{rest}", url.scheme(), hex::encode(name)).parse().ok(),
    };
    key.unwrap_or_else(|| url.clone())
}

/// Undoes [`key_of`].
#[cfg(feature = "cloud")]
pub(super) fn url_of(key: &Url) -> Url {
    let url = key.scheme().split_once('+').and_then(|(scheme, name)| {
        let name = String::from_utf8(hex::decode(name).ok()?).ok()?;
        format!("{scheme}://{name}@{}", &key[url::Position::BeforeHost..]).parse().ok()
    });
    url.unwrap_or_else(|| key.clone())
}

/// Whether `store` is that of the container in `url`, if it says. A program may have registered it
/// for another container of the account.
pub(super) fn is_container_of(store: &Arc<dyn ObjectStore>, url: &Url) -> Option<bool> {
    let description = store.to_string();
    let (container, _) = description.split_once(", container: ")?.1.split_once(' ')?;
    Some(container == url.username())
}
