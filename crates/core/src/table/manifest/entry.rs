//! One archive, as a manifest lists it.

use std::collections::BTreeSet;

use arrow::datatypes::Schema;
use permafrost_format::layout::v2::schema_json;
use permafrost_format::layout::{Description, SourceRecord, sha256};
use permafrost_format::{Error, ErrorExt, Result};
use serde::{Deserialize, Serialize};

/// Paths are relative to the manifest's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::table) struct Entry {
    pub path: String,
    pub bytes: u64,
    pub rows: u64,
    pub digest: String,
    /// The same for files that say the same to those that join them, so that one speaks for all.
    pub layout: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<ListedSource>,
    /// Whether only the file itself tells its layout and its sources, and only with a key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub encrypted: bool,
    /// The name by which it stands among its neighbours, if that is not its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sorts_as: Option<String>,
    /// Where it lies until it has been moved to `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<String>,
    /// Beside `staged`, the class that it gets at `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage_class: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::table) struct ListedSource {
    pub name: String,
    pub sha256: String,
    pub complete: bool,
}

impl Entry {
    pub(in crate::table) fn new(
        path: String,
        bytes: u64,
        description: &Description,
    ) -> Result<Self> {
        let digest = hex::encode(description.digest);
        let encrypted = description.header.is_confidential();
        let (layout, sources) = match encrypted {
            true => (digest[..16].to_owned(), Vec::new()),
            false => (layout_of(description)?, ListedSource::all_of(description)),
        };
        let rows = description.rows();
        Ok(Self {
            path,
            bytes,
            rows,
            digest,
            layout,
            sources,
            encrypted,
            sorts_as: None,
            staged: None,
            storage_class: None,
        })
    }

    /// The path by which it stands among the table's files.
    pub(in crate::table) fn order(&self) -> String {
        let folder = &self.path[..self.path.rfind('/').map_or(0, |slash| slash + 1)];
        self.sorts_as.as_ref().map_or_else(|| self.path.clone(), |name| format!("{folder}{name}"))
    }

    /// Equal only in files that have the same types and were written with the same options. A
    /// layout without a dot covers only the types.
    pub(in crate::table) fn kind(&self) -> &str {
        if self.layout.contains('.') { &self.layout } else { &self.digest }
    }
}

impl ListedSource {
    pub(in crate::table) fn all_of(description: &Description) -> Vec<Self> {
        let listed = |source: &SourceRecord| Self {
            name: source.name.clone(),
            sha256: source.sha256.clone(),
            complete: source.complete,
        };
        description.header.provenance.sources.iter().map(listed).collect()
    }
}

fn layout_of(description: &Description) -> Result<String> {
    let header = &description.header;
    let columns = schema_json(&Schema::new(header.schema.fields().clone()))?;
    let evidence = (0..description.columns.len())
        .flat_map(|column| [description.has_no_values(column), description.fits_a_float(column)]);
    let evidence: Vec<u8> = evidence.map(u8::from).collect();

    let settings = ["date_order", "decimal", "source_column"];
    let sources = header.provenance.sources.iter();
    let readings: BTreeSet<_> =
        sources.map(|source| settings.map(|name| source.settings.get(name))).collect();
    let readings = serde_json::to_vec(&readings).map_err(Error::internal)?;

    let order = (&header.partition_by, &header.sort_by, &header.bloom_filter);
    let storage =
        (header.version, &header.codec, header.level, header.chunk_rows, header.parity_pct);
    let options = serde_json::to_vec(&(order, storage)).map_err(Error::internal)?;

    let types = hex::encode(&sha256(&[&columns, &evidence, &readings])[..8]);
    Ok(format!("{types}.{}", hex::encode(&sha256(&[&options])[..4])))
}
