//! Headers and indexes in DataFusion's metadata cache.
//!
//! Sessions with other keys may share it, so it holds encrypted files only as they are locked.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::HashMap;
use datafusion::execution::cache::cache_manager::{CachedFileMetadataEntry, FileMetadata};
use datafusion::execution::runtime_env::RuntimeEnv;
use permafrost_core::Result;
use permafrost_core::internal::{Archive, Object};

struct Cached(Archive);

impl FileMetadata for Cached {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn memory_size(&self) -> usize {
        self.0.description.memory_size()
    }

    fn extra_info(&self) -> HashMap<String, String> {
        HashMap::from_iter([("chunks".to_owned(), self.0.description.chunks.len().to_string())])
    }
}

pub(crate) async fn open(runtime: &RuntimeEnv, object: Object) -> Result<Archive> {
    let cache = runtime.cache_manager.get_file_metadata_cache();
    // The cache is keyed by path alone, so the store and the version are checked here.
    if let Some(entry) = cache.get(&object.meta.location)
        && let Some(Cached(known)) = entry.file_metadata.as_any().downcast_ref()
        && Arc::ptr_eq(&known.object.store, &object.store)
        && known.object.meta == object.meta
    {
        return Ok(Archive { object, description: known.description.clone() });
    }
    let archive = Archive::open_repairing(object).await?;
    let meta = &archive.object.meta;
    // With neither a tag nor a time, a replaced file would look the same.
    if meta.e_tag.is_some() || meta.last_modified.timestamp() != 0 {
        cache.put(
            &meta.location,
            CachedFileMetadataEntry::new(meta.clone(), Arc::new(Cached(archive.clone()))),
        );
    }
    Ok(archive)
}
