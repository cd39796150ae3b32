//! What befalls a folder between changes: files go cold, and its catalog is lost, damaged or outdated.

use datafusion_permafrost::*;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use rand::prelude::*;

use super::world::World;

fn with_extension<'a>(paths: &'a [Path], extension: &'a str) -> impl Iterator<Item = &'a Path> {
    paths.iter().filter(move |path| path.extension() == Some(extension))
}

impl World {
    async fn bytes_of(&self, path: &Path) -> bytes::Bytes {
        self.backend.store.get(path).await.unwrap().bytes().await.unwrap()
    }

    pub async fn weather(&mut self, rng: &mut StdRng) {
        let (paths, store) = (self.paths().await, self.backend.store.clone());
        let parts = Vec::from_iter(with_extension(&paths, "catalog"));
        for &part in &parts {
            let bytes = self.bytes_of(part).await;
            self.old_parts.entry(part.clone()).or_insert(bytes);
        }

        let event = match (rng.random_range(0..10), parts.choose(rng)) {
            (0, Some(part)) => {
                store.delete(part).await.unwrap();
                "a part is lost"
            }
            (1, Some(part)) => {
                let mut bytes = self.bytes_of(part).await.to_vec();
                *bytes.choose_mut(rng).unwrap() ^= 1;
                store.put(part, bytes.into()).await.unwrap();
                "a part is damaged"
            }
            (2, Some(part)) => {
                let (path, bytes) = self.old_parts.iter().choose(rng).unwrap();
                store.delete(part).await.unwrap();
                store.put(path, bytes.clone().into()).await.unwrap();
                "an old part is back"
            }
            (3 | 4, _) if !self.backend.url.starts_with("file") => {
                let file = with_extension(&paths, "permafrost").choose(rng);
                self.cold.lock().unwrap().extend(file.cloned());
                "a file goes cold"
            }
            (5 | 6, _) => {
                self.cold.lock().unwrap().clear();
                "all are restored"
            }
            _ => return,
        };
        self.log.push(event.to_owned());
    }

    /// After `compact`, a manifest's catalog has a copy of each of its files and of no other.
    pub(super) async fn check_catalog(&self, paths: &[Path]) {
        if with_extension(paths, "json").next().is_none() {
            return assert_eq!(with_extension(paths, "catalog").count(), 0, "{:#?}", self.log);
        }
        let mut copies = 0;
        for part in with_extension(paths, "catalog") {
            copies += u32::from_le_bytes(self.bytes_of(part).await[8..12].try_into().unwrap());
        }
        let files = Vec::from_iter(with_extension(paths, "permafrost").cloned());
        assert_eq!(copies as usize, files.len(), "{paths:#?}\n{:#?}", self.log);

        self.cold.lock().unwrap().extend(files);
        let audits = audit_all(&self.actor().await.0.ctx, &self.url("")).await;
        let audits = audits.unwrap_or_else(|error| panic!("{error}\n{:#?}", self.log));
        assert_eq!(audits.iter().map(|it| it.orig_rows).sum::<u64>(), self.model.rows.len() as u64);
        self.cold.lock().unwrap().clear();
    }
}
