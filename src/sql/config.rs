//! The session's `permafrost.*` settings.

use std::any::Any;
use std::collections::HashMap;

use datafusion::common::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};
use permafrost_core::ReadOptions;
use permafrost_core::internal::ReadOptionsExt;

#[derive(Clone, Debug, Default)]
pub(crate) struct PermafrostConfig(ReadOptions);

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
        self.0 = self.0.clone().set(key, value)?;
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |name: &str, value, description| ConfigEntry {
            key: format!("permafrost.{name}"),
            value,
            description,
        };
        let key_file = self.0.key_file().map(|path| path.display().to_string());
        vec![
            entry(
                "verify",
                Some(self.0.verifies().to_string()),
                "Check the SHA-256 of each block that is read",
            ),
            entry(
                "pruning",
                Some(self.0.prunes().to_string()),
                "Skip the chunks that a filter rules out",
            ),
            entry("key_file", key_file, "A file that holds the key of encrypted archives"),
        ]
    }
}

/// `own` options, with what they leave open taken from the session.
pub(crate) fn read_options(config: &ConfigOptions, own: &ReadOptions) -> ReadOptions {
    config
        .extensions
        .get::<PermafrostConfig>()
        .map_or_else(|| own.clone(), |session| own.or(&session.0))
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
