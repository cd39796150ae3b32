//! A table in a store, beside the model of it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use datafusion_permafrost::*;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use rand::prelude::*;

use super::rows::{Model, Sight};
use super::steps::{Kind, Step};
use crate::life::{LONG_AGO, adding, quick};
use crate::support::Lab;
use crate::support::failing::Failing;

const KEYS: Range<u8> = 1..4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Plain,
    Listed,
    Partitioned,
    /// Two folders with a manifest each.
    Nested,
    Encrypted,
    PlainEncrypted,
}

pub const SHAPES: [Shape; 5] =
    [Shape::Plain, Shape::Listed, Shape::Partitioned, Shape::Nested, Shape::Encrypted];

/// A store, and the folder in it under which worlds are made.
#[derive(Clone)]
pub struct Backend {
    pub store: Arc<dyn ObjectStore>,
    /// The store's scheme and host, with a slash.
    pub url: String,
    pub folder: String,
}

impl Backend {
    pub fn memory() -> Self {
        Self { store: Arc::new(InMemory::new()), url: "test:///".into(), folder: String::new() }
    }

    pub fn disk(folder: &std::path::Path) -> Self {
        let folder = format!("{}/", Path::from_absolute_path(folder).unwrap());
        Self { store: Arc::new(LocalFileSystem::new()), url: "file:///".into(), folder }
    }
}

pub struct World {
    pub model: Model,
    pub log: Vec<String>,
    /// Its folder is the parent of the table, which is `t/`.
    pub(super) backend: Backend,
    /// For those who act. The observer can read them, and so sees that no row has changed.
    pub(super) cold: Arc<Mutex<BTreeSet<Path>>>,
    /// The parts of catalogs that it has had.
    pub(super) old_parts: BTreeMap<Path, bytes::Bytes>,
    shape: Shape,
    observer: Lab,
    next_id: i64,
    is_damaged: bool,
}

fn key_text(number: u8) -> String {
    hex::encode([number; 32])
}

pub fn key(number: u8) -> Key {
    Key::new(key_text(number)).unwrap()
}

pub fn export(lab: &Lab, name: &str, ids: impl Iterator<Item = i64>) -> String {
    let rows = String::from_iter(ids.map(|id| format!("{id},{}\n", id % 2)));
    lab.write(name, format!("id,part\n{rows}"));
    lab.path(name)
}

async fn session(backend: &Backend) -> (Lab, Failing) {
    session_with(backend, Arc::default()).await
}

async fn session_with(backend: &Backend, cold: Arc<Mutex<BTreeSet<Path>>>) -> (Lab, Failing) {
    let (lab, mut store) = (Lab::new(), Failing::around(backend.store.clone()));
    store.cold = cold;
    lab.ctx.register_object_store(&backend.url.parse().unwrap(), Arc::new(store.clone()));
    lab.write("keys", String::from_iter(KEYS.map(|number| key_text(number) + "\n")));
    lab.rows("SET permafrost.key_file = '@/keys'").await;
    (lab, store)
}

impl World {
    pub async fn new(backend: &Backend, shape: Shape, seed: u64) -> Self {
        let backend = Backend { folder: format!("{}{seed}/", backend.folder), ..backend.clone() };
        let mut world = Self {
            model: Model { is_partitioned: shape == Shape::Partitioned, ..Model::default() },
            log: vec![format!("seed {seed}, {shape:?}")],
            observer: session(&backend).await.0,
            backend,
            cold: Arc::default(),
            old_parts: BTreeMap::new(),
            shape,
            next_id: 20,
            is_damaged: false,
        };
        world.fill().await;
        world
    }

    async fn fill(&mut self) {
        let lab = &self.observer;
        if self.shape == Shape::Partitioned {
            for ids in [0..6, 6..12] {
                let rows = format!(
                    "SELECT value AS id, value % 2 AS part FROM range({}, {})",
                    ids.start, ids.end
                );
                let to = format!("'{}' STORED AS PERMAFROST PARTITIONED BY (part)", self.url("t/"));
                lab.rows(&format!("COPY ({rows}) TO {to} OPTIONS (level 1)")).await;
                self.model.insert("t/", ids, true);
            }
            return;
        }

        let is_encrypted = matches!(self.shape, Shape::Encrypted | Shape::PlainEncrypted);
        self.model.keys.extend(is_encrypted.then_some(KEYS.start));
        let sources = [vec![0, 2, 3, 4], vec![1, 5, 6, 7], vec![8, 9, 10, 11], vec![12, 13, 14]];
        for (number, ids) in sources.into_iter().enumerate() {
            let has_expired = number == 3;
            let write = quick().with_encrypt(is_encrypted).with_key(key(KEYS.start));
            let write = if has_expired { write.with_expires(LONG_AGO) } else { write };
            let folder = self.folders()[number % self.folders().len()];
            let name = format!("{number}.csv");
            let input = export(lab, &name, ids.iter().copied());
            if matches!(self.shape, Shape::Plain | Shape::PlainEncrypted) {
                let archive = self.url(&format!("t/{number}.permafrost"));
                freeze_file(&lab.ctx, &input, &archive, &FreezeFileOptions::new(write))
                    .await
                    .unwrap();
            } else {
                add(&lab.ctx, &[&input], &self.url(folder), &adding(write)).await.unwrap();
            }
            self.model.add_source(&name, folder, ids.into_iter(), has_expired);
        }
    }

    /// Those that take new rows.
    fn folders(&self) -> &'static [&'static str] {
        if self.shape == Shape::Nested { &["t/a/", "t/b/"] } else { &["t/"] }
    }

    pub fn url(&self, location: &str) -> String {
        format!("{}{}{location}", self.backend.url, self.backend.folder)
    }

    /// A session of its own, whose calls to the store can fail.
    pub async fn actor(&self) -> (Lab, Failing) {
        session_with(&self.backend, self.cold.clone()).await
    }

    pub async fn draw(&mut self, kind: Kind, rng: &mut StdRng) -> Step {
        let is_encrypted = !self.model.keys.is_empty();
        let kind = match kind {
            Kind::Rekey if !is_encrypted => Kind::Compact,
            Kind::Freeze if is_encrypted => Kind::Copy,
            Kind::Replace if self.model.sources.is_empty() => Kind::Add,
            other => other,
        };
        let ids = self.next_id..self.next_id + rng.random_range(1..12);
        self.next_id = ids.end;
        let mut name = format!("{}.csv", ids.start);
        let mut folder = *self.folders().choose(rng).unwrap();
        if kind == Kind::Replace {
            let (old_name, old) = self.model.sources.iter().choose(rng).unwrap();
            // Rows 0 and 1 must stay.
            if !["0.csv", "1.csv"].contains(&old_name.as_str()) {
                name.clone_from(old_name);
                folder = self.folders().iter().find(|folder| **folder == old.folder).unwrap();
            }
        }
        if kind == Kind::Repair {
            self.damage_a_file().await;
        }

        let mut spellings =
            vec![(folder, folder.to_owned()), (folder, folder.trim_end_matches('/').to_owned())];
        if matches!(kind, Kind::Delete | Kind::Compact | Kind::Prune | Kind::Rekey | Kind::Repair) {
            spellings.extend([("", String::new()), ("t/", "t/".to_owned())]);
        }
        if matches!(kind, Kind::Delete | Kind::Rekey | Kind::Repair) {
            spellings.push((folder, format!("{folder}**/*.permafrost")));
        }
        if self.model.is_partitioned && matches!(kind, Kind::Delete | Kind::Compact) {
            spellings.push(("t/part=1/", "t/part=1/".to_owned()));
        }
        let (folder, location) = spellings.choose(rng).unwrap().clone();
        Step {
            kind,
            folder: folder.to_owned(),
            location,
            name,
            ids,
            has_expired: rng.random_bool(0.3),
            modulus: rng.random_range(1..14),
            key: rng.random_range(KEYS.start + 1..KEYS.end),
        }
    }

    pub(super) async fn paths(&self) -> Vec<Path> {
        let prefix = Path::from(self.backend.folder.as_str());
        let listing = self.backend.store.list(Some(&prefix)).map_ok(|meta| meta.location);
        let mut paths: Vec<Path> = listing.try_collect().await.unwrap();
        paths.sort();
        paths
    }

    /// Flips a bit that parity can restore.
    async fn damage_a_file(&mut self) {
        let audits = audit_all(&self.observer.ctx, &self.url("")).await.unwrap();
        let name = &audits[0].path;
        let path = Path::parse(name.strip_prefix(&self.backend.url).unwrap()).unwrap();
        // One whose commit is unfinished is not in its place yet.
        let Ok(file) = self.backend.store.get(&path).await else { return };
        let mut bytes = file.bytes().await.unwrap().to_vec();
        let position = bytes.len() - 20;
        bytes[position] ^= 1;
        self.backend.store.put(&path, bytes.into()).await.unwrap();
        self.is_damaged = true;
    }

    /// The calls that `step` makes, on a copy of this world.
    pub async fn calls_of(&self, step: &Step) -> isize {
        let copy = Backend { folder: self.backend.folder.clone(), ..Backend::memory() };
        for path in self.paths().await {
            let bytes = self.backend.store.get(&path).await.unwrap().bytes().await.unwrap();
            copy.store.put(&path, bytes.into()).await.unwrap();
        }
        let (lab, store) = session(&copy).await;
        let _ = step.run(&lab, self).await;
        store.calls()
    }

    /// Whether a change that nothing got in the way of may end so.
    pub fn may_refuse(&self, error: &Error) -> bool {
        let reasons = [
            "do not share a manifest",
            "has a manifest of its own",
            "change together only as a folder",
            "no .permafrost or .pf file",
        ];
        reasons.iter().any(|reason| error.to_string().contains(reason))
            || error.kind() == ErrorKind::Cold && !self.cold.lock().unwrap().is_empty()
    }

    pub fn may_lose(&self, error: &Error) -> bool {
        self.may_refuse(error)
            || error.kind() == ErrorKind::Changed
            || error.kind() == ErrorKind::NotFound
    }

    async fn look(&self) -> Result<Sight> {
        let audits = audit_all(&self.observer.ctx, &self.url("")).await?;
        let mut sources =
            Vec::from_iter(audits.iter().flat_map(|it| &it.sources).map(|it| it.name.clone()));
        sources.sort();
        let expired = audits.iter().filter(|audit| audit.expires_at.is_some());
        let names = self.key_names().await;
        Ok(Sight {
            ids: self.ids_at("").await?,
            sources,
            expired_rows: expired.map(|audit| audit.orig_rows).sum(),
            keys: audits
                .iter()
                .flat_map(|audit| &audit.recipients)
                .map(|name| names[name])
                .collect(),
        })
    }

    async fn key_names(&self) -> &'static BTreeMap<String, u8> {
        static NAMES: tokio::sync::OnceCell<BTreeMap<String, u8>> =
            tokio::sync::OnceCell::const_new();
        let find = async || {
            let mut names = BTreeMap::new();
            for number in KEYS {
                let rows = self.observer.ctx.sql("SELECT 1").await.unwrap();
                let options = quick().with_encrypt(true).with_key(key(number)).with_overwrite(true);
                let report = freeze(rows, &self.observer.path("probe.pf"), &options).await.unwrap();
                names.insert(report.recipients[0].clone(), number);
            }
            names
        };
        NAMES.get_or_init(find).await
    }

    async fn ids_at(&self, location: &str) -> Result<Vec<i64>> {
        let batches =
            self.observer.try_batches(&format!("SELECT id FROM '{}'", self.url(location))).await?;
        let mut ids =
            Vec::from_iter(crate::support::lines(&batches).iter().map(|id| id.parse().unwrap()));
        ids.sort_unstable();
        Ok(ids)
    }

    /// Goes on with the one of the `allowed` states that readers see, however they name the table.
    pub async fn settle_on(&mut self, allowed: Vec<Model>) {
        let context = format!("{:#?}\n{:#?}", self.log, self.paths().await);
        let seen = self.look().await.unwrap_or_else(|error| panic!("{error}\n{context}"));
        let sights = Vec::from_iter(allowed.iter().map(Model::sight));
        // Two orders may look alike from above, and differ in where the rows lie.
        let mut fitting = Vec::from_iter(allowed.into_iter().filter(|model| model.sight() == seen));
        let last = if self.model.is_partitioned { "t/part=1/" } else { self.folders()[0] };
        for (folder, location) in [("t/", "t"), ("t/", "t/**/*.permafrost"), (last, last)] {
            let ids = self.ids_at(location).await;
            fitting.retain(|model| match &ids {
                Ok(ids) => *ids == model.ids_in(folder),
                Err(_) => model.ids_in(folder).is_empty(),
            });
            assert!(
                !fitting.is_empty(),
                "{location}: {ids:?}\n{seen:?}\nis none of {sights:?}\n{context}"
            );
        }
        self.model = fitting.swap_remove(0);

        let (ctx, all) = (&self.observer.ctx, self.url(""));
        let reports = verify(ctx, &all, &VerifyOptions::new().with_deep(true)).await.unwrap();
        let is_sound = |report: &VerifyReport| report.ok || self.is_damaged && report.repairable;
        assert!(reports.iter().all(is_sound), "{reports:?}\n{context}");
    }

    /// Each source gives the rows that it still has, as they were written.
    pub async fn check_sources_come_back(&self) {
        let (lab, options) = (&self.observer, ExtractOptions::new().with_overwrite(true));
        if !self.model.sources.is_empty() {
            extract(&lab.ctx, &self.url(""), &lab.path("back/"), &options).await.unwrap();
        }
        for name in self.model.sources.keys() {
            let own = self.model.rows.iter().filter(|(_, row)| row.source.as_ref() == Some(name));
            export(lab, name, own.map(|(&id, _)| id));
            let [back, left] = [&format!("back/{name}"), name].map(|it| lab.read(it));
            assert_eq!(back.trim_ascii_end(), left.trim_ascii_end(), "{name}\n{:#?}", self.log);
        }
    }

    /// After a last erasure, a folder holds its members and its manifest, and no other rows.
    pub async fn check_erasure_leaves_nothing(&mut self) {
        self.cold.lock().unwrap().clear();
        self.run_in_each_folder(Kind::Delete).await;
        let members = audit_all(&self.observer.ctx, &self.url("")).await.unwrap().len();
        let mut paths = self.paths().await;
        let has_inner_manifest =
            paths.iter().any(|path| path.as_ref().contains("part=1/_permafrost"));
        paths.retain(|path| {
            !["json", "pending", "founding", "catalog"]
                .contains(&path.extension().unwrap_or_default())
        });
        assert!(paths.len() == members || has_inner_manifest, "{paths:#?}\n{:#?}", self.log);

        if !has_inner_manifest {
            repair(&self.observer.ctx, &self.url(""), &RepairOptions::new()).await.unwrap();
            self.run_in_each_folder(Kind::Compact).await;
            self.check_catalog(&self.paths().await).await;
        }
    }

    async fn run_in_each_folder(&mut self, kind: Kind) {
        for folder in self.folders() {
            let mut step = self.draw(kind, &mut StdRng::seed_from_u64(0)).await;
            (step.folder, step.location, step.modulus) =
                (folder.to_string(), folder.to_string(), i64::MAX);
            step.run(&self.actor().await.0, self).await.unwrap();
        }
    }
}
