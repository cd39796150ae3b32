//! The session's `permafrost.*` settings.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use permafrost_format::options::{ReadOptions, ReadOptionsExt};
use permafrost_format::{Error, ErrorExt};

#[derive(Clone, Debug, Default)]
pub(crate) struct PermafrostConfig {
    read: ReadOptions,
    /// By each store's URL, the options that say where it is. A cluster gets these with a query.
    pub stores: BTreeMap<String, Vec<(String, String)>>,
    /// The names of the stores' other options, which may be secret and so stay in this process.
    #[cfg(feature = "cloud")]
    pub withheld: std::collections::BTreeSet<String>,
}

impl ConfigExtension for PermafrostConfig {
    const PREFIX: &'static str = "permafrost";
}

impl ExtensionOptions for PermafrostConfig {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> datafusion::error::Result<()> {
        match key {
            "stores" => {
                self.stores = serde_json::from_str(value)
                    .map_err(|error| Error::option(format!("permafrost.stores: {error}")))?
            }
            _ => self.read = self.read.clone().set(key, value)?,
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |name: &str, value, description| ConfigEntry {
            key: format!("permafrost.{name}"),
            value,
            description,
        };
        let key_file = self.read.key_file().map(|path| path.display().to_string());
        let mut entries = vec![
            entry(
                "verify",
                Some(self.read.verifies().to_string()),
                "Check the SHA-256 of each block that is read",
            ),
            entry(
                "pruning",
                Some(self.read.prunes().to_string()),
                "Skip the chunks that a filter rules out",
            ),
            entry(
                "repair",
                Some(self.read.repairs().to_string()),
                "Rebuild damaged bytes from parity, in memory",
            ),
            entry("key_file", key_file, "A file that holds the key of encrypted archives"),
        ];
        if !self.stores.is_empty() {
            let stores = serde_json::to_string(&self.stores).ok();
            entries.push(entry("stores", stores, "Where the registered stores are, for a cluster"));
        }
        entries
    }
}

/// `own` options, with what they leave open taken from the session.
pub(crate) fn read_options(config: &ConfigOptions, own: &ReadOptions) -> ReadOptions {
    config
        .extensions
        .get::<PermafrostConfig>()
        .map_or_else(|| own.clone(), |session| own.or(&session.read))
}

/// A statement's options that are ours, by their bare names. The others are DataFusion's or a store's.
pub(super) fn own_options(options: &HashMap<String, String>) -> Vec<(&str, &str)> {
    let is_foreign = |key: &str| {
        ["aws.", "gcp.", "azure.", "execution."].iter().any(|prefix| key.starts_with(prefix))
    };
    let mut own: Vec<(&str, &str)> = options
        .iter()
        .filter(|(key, _)| !is_foreign(key))
        .map(|(key, value)| {
            (
                key.strip_prefix("format.").or(key.strip_prefix("permafrost.")).unwrap_or(key),
                value.as_str(),
            )
        })
        .collect();
    own.sort_unstable();
    own
}
