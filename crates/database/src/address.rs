//! Where a database is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use permafrost_core::store::Access;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use crate::{Choice, Dialect, Loader, Reader};

/// It has no `Debug`, since a URL may hold a password.
#[derive(Clone)]
pub enum Address {
    Postgres(String),
    Sqlite(PathBuf),
}

impl Address {
    /// That of a `postgres://` URL.
    pub fn of_url(text: &str) -> Option<Self> {
        let scheme = text.split_once(":/")?.0.to_ascii_lowercase();
        matches!(&*scheme, "postgres" | "postgresql").then(|| Self::Postgres(text.to_owned()))
    }

    /// That of a URL, or of a path that is named as an SQLite file is.
    pub fn of_output(text: &str) -> Option<Self> {
        let extension = text.rsplit_once('.').map(|(_, end)| end.to_ascii_lowercase());
        let is_sqlite = matches!(extension.as_deref(), Some("sqlite" | "sqlite3" | "db"));
        Self::of_url(text).or_else(|| is_sqlite.then(|| Self::Sqlite(text.into())))
    }

    /// That of a local file, if SQLite takes it for a database.
    ///
    /// Nothing else may open such a file: when a process closes any handle of it, the connections
    /// that it has lose their locks.
    pub async fn of_file(path: &Path) -> Result<Option<Self>> {
        #[cfg(feature = "sqlite")]
        if crate::sqlite::is_database(path).await? {
            return Ok(Some(Self::Sqlite(path.to_owned())));
        }
        Ok(None)
    }

    /// For messages, without a password.
    pub fn name(&self) -> String {
        match self {
            Self::Sqlite(path) => path.display().to_string(),
            Self::Postgres(url) => {
                let (scheme, rest) = url.split_once(':').unwrap_or_default();
                let shown = without_password(rest.trim_start_matches('/'));
                format!("{scheme}://{}", shown.as_deref().unwrap_or("…"))
            }
        }
    }

    /// Starts the one transaction in which rows are read, and deleted if there is a `deletion`: a
    /// name for the folder that they go to, and an id for this run.
    pub async fn read(
        &self,
        choice: Option<Choice>,
        deletion: Option<(&str, &str)>,
    ) -> Result<Box<dyn Reader>> {
        let opened = match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => crate::postgres::read(url, choice, deletion.is_some()).await,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(path) => crate::sqlite::read(path, choice, deletion).await,
            #[allow(unreachable_patterns)]
            _ => Err(self.lacks_feature()),
        };
        opened.map_err(|error| error.in_file(self.name()))
    }

    /// Starts the one transaction in which `table` is made, unless it `appends` to one that is there.
    /// A new file gets `access`.
    pub async fn load(
        &self,
        table: &str,
        schema: SchemaRef,
        appends: bool,
        access: Access,
    ) -> Result<(Box<dyn Loader>, Arc<dyn Dialect>)> {
        let opened = match self {
            #[cfg(feature = "postgres")]
            Self::Postgres(url) => crate::postgres::load(url, table, &schema, appends).await,
            #[cfg(feature = "sqlite")]
            Self::Sqlite(path) => crate::sqlite::load(path, table, schema, appends, access).await,
            #[allow(unreachable_patterns)]
            _ => Err(self.lacks_feature()),
        };
        opened.map_err(|error| error.in_file(self.name()))
    }

    #[allow(dead_code)]
    fn lacks_feature(&self) -> Error {
        let feature = if matches!(self, Self::Postgres(_)) { "postgres" } else { "sqlite" };
        Error::new(ErrorKind::Unsupported, format!("this build lacks the feature `{feature}`"))
    }
}

/// `None` where a mark that was not escaped leaves in doubt what is a part of a password.
fn without_password(url: &str) -> Option<String> {
    let (login, rest) = url.split_once('@').unwrap_or(("", url));
    let place = rest.split(['?', '&', ';', ' ']).next().unwrap_or_default();
    let names_one = |text: &str| text.to_ascii_lowercase().contains("password=");
    if rest.contains('@') || login.contains('?') || names_one(login) || names_one(place) {
        return None;
    }
    let user = login.split(':').next().filter(|it| !it.is_empty()).map(|user| format!("{user}@"));
    Some(user.unwrap_or_default() + place)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name_of(url: &str) -> String {
        Address::of_url(&format!("postgres:{url}")).unwrap().name()
    }

    #[test]
    fn no_name_shows_a_password() {
        for url in ["//app:se/cret@h/db?sslmode=require", "//app@h/db?password=x", "/app:x@h/db"] {
            assert_eq!(name_of(url), "postgres://app@h/db");
        }
        for url in [
            "//a:SEC@RET/x?y@h/db",
            "//a:SEC?RET@h/db?password=y",
            "//a:SEC@RETpassword=1@h/db",
            "//a:SEC@RET&password=1@h/db",
            "//a@h/db&password=SECRET",
            "//a@h/db#PASSWORD=SECRET",
            "//a@h:1/db/password=SEC@RET",
            "//h:1/db,password=SEC@RET",
            "//h:1/db?password=SEC@RET",
        ] {
            let name = name_of(url);
            assert!(!name.contains("SEC") && !name.contains("RET"), "{name}");
        }
    }
}
