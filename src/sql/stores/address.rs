//! A session has one store for each URL, though two endpoints or accounts may have such a bucket.

use datafusion::datasource::listing::ListingTable;
use datafusion::prelude::SessionContext;
use permafrost_format::{Error, ErrorExt, Result};
use url::Url;

use crate::sql::writing::Lineage;
use crate::sql::{PermafrostConfig, PermafrostTable, wait_for};

/// For each part of an address, the ends of its options' names, and the variables that stand in.
const PARTS: [(&[&str], &[&str]); 2] = [
    (
        &["endpoint", "endpoint_url", "endpoint_url_s3", "base_url"],
        &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AZURE_STORAGE_ENDPOINT"],
    ),
    (&["account_name"], &["AZURE_STORAGE_ACCOUNT_NAME"]),
];

fn address(url: &Url, options: &[(String, String)]) -> [Option<String>; 2] {
    let cloud = match url.scheme() {
        "s3" | "s3a" | "oss" | "cos" => "AWS_",
        "gs" | "gcs" => "GOOGLE_",
        _ => "AZURE_",
    };
    PARTS.map(|(ends, variables)| {
        let given = options.iter().rfind(|(name, _)| ends.iter().any(|end| name.ends_with(end)));
        let mut variables = variables.iter().filter(|name| name.starts_with(cloud));
        let part = given.map(|(_, value)| value.clone());
        let part = part.or_else(|| variables.find_map(|name| std::env::var(name).ok()))?;
        Some(part.trim_end_matches('/').to_owned())
    })
}

fn options_so_far(ctx: &SessionContext, url: &Url) -> Vec<(String, String)> {
    let config = ctx.copied_config();
    let own = config.options().extensions.get::<PermafrostConfig>();
    own.and_then(|own| own.stores.get(url.as_str())).cloned().unwrap_or_default()
}

/// For a statement that names `url` without options. It must not get another store than the
/// environment names because options were given elsewhere.
#[cfg(feature = "cli")]
pub(crate) fn check_is_as_in_environment(ctx: &SessionContext, url: &Url) -> Result<()> {
    let [usual, present] = [address(url, &[]), address(url, &options_so_far(ctx, url))];
    match usual.iter().zip(&present).any(|(usual, present)| usual.is_some() && usual != present) {
        true => Err(Error::option(format!(
            "options have given {url} another endpoint or account than the environment names, and \
             a session has one store for each bucket's name; say which is meant, or use two sessions"
        ))),
        false => Ok(()),
    }
}

/// Refuses `options` that would lead a table of the session to another bucket of the same name.
pub(super) fn check_moves_no_table(
    ctx: &SessionContext,
    url: &Url,
    options: &[(String, String)],
) -> Result<()> {
    if address(url, &options_so_far(ctx, url)) == address(url, options) {
        return Ok(());
    }
    match wait_for(table_in(ctx, url))? {
        None => Ok(()),
        Some(name) => Err(Error::option(format!(
            "the table {name} reads {url} at another endpoint or account, and a session has one \
             store for each bucket's name; drop that table first"
        ))),
    }
}

async fn table_in(ctx: &SessionContext, url: &Url) -> Result<Option<String>> {
    for catalog in ctx.catalog_names().iter().filter_map(|name| ctx.catalog(name)) {
        for schema in catalog.schema_names().iter().filter_map(|name| catalog.schema(name)) {
            for name in schema.table_names() {
                let Some(table) = schema.table(&name).await? else { continue };
                let viewed = table.get_logical_plan().map(|plan| Lineage::of(&plan)).transpose()?;
                let viewed = viewed.unwrap_or_default().tables;
                let archives = viewed.iter().chain(table.downcast_ref::<PermafrostTable>());
                let files = table.downcast_ref::<ListingTable>();
                let mut locations = archives.flat_map(|table| &table.locations);
                let mut paths = files.into_iter().flat_map(ListingTable::table_paths);
                if locations.any(|location| location.store_url == *url)
                    || paths.any(|path| path.as_str().starts_with(url.as_str()))
                {
                    return Ok(Some(name));
                }
            }
        }
    }
    Ok(None)
}
