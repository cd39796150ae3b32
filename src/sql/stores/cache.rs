//! Headers and indexes in DataFusion's metadata cache.
//!
//! Sessions with other keys may share it, so it holds encrypted files only as they are locked.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::HashMap;
use datafusion::execution::cache::cache_manager::{
    CachedFileMetadataEntry, FileMetadata, FileMetadataCache,
};
use datafusion::execution::runtime_env::RuntimeEnv;
use permafrost_core::file::Archive;
use permafrost_core::store::Object;
use permafrost_core::table::Cache;
use permafrost_format::layout::Description;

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

pub(crate) struct MetadataCache(Arc<FileMetadataCache>);

impl MetadataCache {
    pub(crate) fn of(runtime: &RuntimeEnv) -> Self {
        Self(runtime.cache_manager.get_file_metadata_cache())
    }
}

impl std::fmt::Debug for MetadataCache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MetadataCache").finish_non_exhaustive()
    }
}

impl Cache for MetadataCache {
    fn get(&self, object: &Object) -> Option<Arc<Description>> {
        let entry = self.0.get(&object.meta.location)?;
        let Cached(known) = entry.file_metadata.as_any().downcast_ref()?;
        // The cache is keyed by path alone, so the store and the version are checked here.
        let is_same =
            Arc::ptr_eq(&known.object.store, &object.store) && known.object.meta == object.meta;
        is_same.then(|| known.description.clone())
    }

    fn put(&self, archive: &Archive) {
        let meta = &archive.object.meta;
        // With neither a tag nor a time, a replaced file would look the same.
        if meta.e_tag.is_some() || meta.last_modified.timestamp() != 0 {
            let entry =
                CachedFileMetadataEntry::new(meta.clone(), Arc::new(Cached(archive.clone())));
            self.0.put(&meta.location, entry);
        }
    }
}
