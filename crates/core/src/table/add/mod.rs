//! Adding files to a folder, once each, so that it stays one table.
//!
//! An [`Intake`] goes through these steps, and commits them together:
//!
//! | Step | Module |
//! |---|---|
//! | List the archives that lie in the folder already | `take_in` |
//! | Tell new files from known ones, by the `ledger` of sources | `admission` |
//! | Take out the rows that are replaced | `replacement` |
//! | Take out what a database has not deleted after all | `withdrawal` |
//! | Write each new file as the folder's others are written | here |

mod admission;
mod ledger;
mod replacement;
mod take_in;
mod withdrawal;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

pub use admission::{Admission, Known, Offer, Policy, SameContent};
use ledger::Ledger;
use object_store::path::Path;
use permafrost_format::layout::Header;
use permafrost_format::options::keeping::{
    for_new_rows, for_replacing_rows, with_table_recipients,
};
use permafrost_format::options::{ReadOptions, WriteOptions, WriteOptionsExt};
use permafrost_format::types::Precedent;
use permafrost_format::{Error, ErrorExt, Result};
pub use replacement::Replaced;

use super::commit::{Draft, Intent, Transaction};
use super::manifest::{Entry, ListedSource, Records};
use super::{Member, Snapshot, Table, precedent_of};
use crate::file::{Archive, Environment, Rows, Written, write_file};
use crate::store::{Location, Place, conflict};

/// File systems allow 255 bytes in a name, and a character may take four.
const MOST_NAME_CHARACTERS: usize = 50;

/// One `add`. Dropping it before [`Intake::conclude`] changes nothing.
pub struct Intake {
    /// Where new files go. The manifest may be that of a folder above.
    folder: Place,
    read: ReadOptions,
    /// All the manifest's files, with the changes so far.
    files: BTreeMap<Path, Holder>,
    ledger: Ledger,
    /// One archive of each kind that the folder had, which new files are written like.
    models: Vec<Archive>,
    transaction: Transaction,
}

struct Holder {
    entry: Entry,
    member: Member,
}

impl Table {
    /// Starts adding to this folder, with the key of `read`.
    pub async fn intake(&self, read: &ReadOptions) -> Result<Intake> {
        let folder = self.behind_links().await?.place;
        let above = Records::above(&folder).await?.into_iter().find(Records::has_a_say);
        let root = above.map_or_else(|| folder.clone(), |records| records.folder);
        let change = self.at(Location::of_folder(&root)).change().await?;
        let transaction = change.begin(Intent::Curate, std::slice::from_ref(&folder.path)).await?;
        // A folder above has got a manifest meanwhile.
        if transaction.root.path != root.path {
            return Err(conflict().in_file(&folder.name));
        }

        let holder = |member: &Member| {
            let entry = transaction.entry_of(&member.path)?.clone();
            Some((member.path.clone(), Holder { entry, member: member.clone() }))
        };
        let files = transaction.change.survey.members.iter().filter_map(holder).collect();
        let read = read.clone();
        Ok(Intake {
            folder,
            read,
            files,
            ledger: Ledger::default(),
            models: Vec::new(),
            transaction,
        })
    }
}

impl Intake {
    /// Whether the folder has no archives so far.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Whether the folder had a manifest before.
    pub fn has_manifest(&self) -> bool {
        self.transaction.has_manifest()
    }

    /// Checks that the folder is what its manifest says, and returns `options` with its recipients.
    /// This must come before any file is admitted.
    pub async fn prepare(&mut self, options: &WriteOptions) -> Result<WriteOptions> {
        let survey = &mut self.transaction.change.survey;
        survey.strangers.retain(|stranger| !self.files.contains_key(&stranger.path));
        survey.check_whole()?;

        let mut kinds = HashSet::new();
        let models = self.files.values().filter(|file| kinds.insert(file.entry.kind()));
        self.models = self.open(models.collect()).await?.archives;
        let options = with_table_recipients(options, &self.model_headers(), &self.read)?;
        options.recipients().map(|_| options)
    }

    /// All the folder's archives, with the changes so far.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.open(self.files.values().collect()).await
    }

    /// The folder's types and conventions, unless it is empty.
    pub async fn precedent(&self) -> Result<Option<Precedent>> {
        let Snapshot { members, archives } = self.open(self.one_of_each_layout()).await?;
        if archives.is_empty() {
            return Ok(None);
        }
        precedent_of(&members, &archives, &self.read).await.map(Some)
    }

    /// The column that holds each row's file name, if all the folder's files of other formats got one.
    pub fn source_column(&self) -> Option<String> {
        let sources =
            self.model_headers().into_iter().flat_map(|header| &header.provenance.sources);
        let read_as_files = sources.filter(|source| !source.settings.is_empty());
        let mut names = read_as_files.map(|source| source.settings.get("source_column"));
        let first = names.next()??;
        names.all(|name| name == Some(first)).then(|| first.clone())
    }

    /// Writes one new archive, which goes by the name that it will have. The last source of `rows` names it.
    pub async fn write(
        &mut self,
        environment: &Environment,
        mut rows: Rows,
        options: &WriteOptions,
        replaced: &Replaced,
    ) -> Result<Written> {
        let source = rows.history.provenance.sources.last().cloned();
        let source = source.ok_or_else(|| Error::internal("a file has no source"))?;
        let headers: Vec<&Header> =
            replaced.archives.iter().map(|it| &it.description.header).collect();
        let kept = for_replacing_rows(options, &headers, &mut rows.history);
        let kept = for_new_rows(&kept, &self.model_headers(), &rows.schema, &self.read)?;
        rows.history.provenance.deletions.extend(replaced.deletions.iter().cloned());
        if kept.order() != options.order() {
            rows.history.provenance.shuffle_rows(Some(source.rows));
        }

        let stem = if kept.encrypts() { "encrypted".to_owned() } else { stem_of(&source.name) };
        let mut draft = self.transaction.create(&self.folder, &stem).await?;
        if let Some(old) = replaced.archives.first() {
            draft.place.storage_class = old.object.standing(None).await?.class;
        }
        let written = write_file(environment, rows, &draft.place, &kept).await?;
        if written.description.rows() != source.rows {
            return Err(Error::internal("a source's rows were miscounted").in_file(&source.name));
        }
        // In a message it goes by its source's name, since its own may never exist.
        self.hold(&draft, &written, &source.name).await?;
        Ok(Written { name: draft.target.name, ..written })
    }

    /// Fails as a query would after the commit.
    pub async fn check_is_one_table(&self) -> Result<()> {
        let sample = self.open(self.one_of_each_layout()).await?;
        if sample.columns(&self.read).await?.depends_on_values {
            self.snapshot().await?.columns(&self.read).await?;
        }
        Ok(())
    }

    /// Commits if `outcome` is a success, and changes nothing otherwise.
    pub async fn conclude<T>(self, outcome: Result<T>) -> Result<T> {
        self.transaction.conclude(outcome).await
    }

    /// Counts what was `written` for `draft` among the folder's files.
    async fn hold(&mut self, draft: &Draft, written: &Written, name: &str) -> Result<()> {
        let entry = self.transaction.put(draft, written)?;
        let path = draft.target.path.clone();
        let meta = draft.place.find().await?.ok_or_else(conflict)?.meta;
        let mut member = self.transaction.change.table.member(path.clone(), meta, None);
        member.object.name = name.to_owned();
        let known = written.ends.as_ref().map(|ends| ends.describe(written.bytes));
        member.known = known.transpose()?.map(Arc::new);
        self.ledger.insert(&path, ListedSource::all_of(&written.description));
        self.files.insert(path, Holder { entry, member });
        Ok(())
    }

    fn model_headers(&self) -> Vec<&Header> {
        self.models.iter().map(|archive| &archive.description.header).collect()
    }

    async fn open(&self, files: Vec<&Holder>) -> Result<Snapshot> {
        Snapshot::of(files.into_iter().map(|file| file.member.clone()).collect(), &self.read).await
    }

    /// Together they say all that the folder's types depend on.
    fn one_of_each_layout(&self) -> Vec<&Holder> {
        let is_integer =
            |text: &String| text.parse::<i64>().is_ok_and(|it| it.to_string() == *text);
        let mut seen = HashSet::new();
        let mut files: Vec<&Holder> = self.files.values().collect();
        files.sort_by_cached_key(|file| file.entry.order());
        files.retain(|file| {
            // The names of folders add columns too.
            let keys = file
                .member
                .keys
                .iter()
                .map(|key| (&key.column, key.value.as_ref().map(is_integer)));
            seen.insert((&file.entry.layout, keys.collect::<Vec<_>>()))
        });
        files
    }
}

/// An archive's name starts with its source's, so that a folder lists its months in their order.
fn stem_of(source: &str) -> String {
    let stem = source.rsplit_once('.').map_or(source, |(stem, _)| stem);
    let plain =
        |mark: char| if mark.is_alphanumeric() || "-._".contains(mark) { mark } else { '_' };
    stem.trim_start_matches(['.', '_']).chars().take(MOST_NAME_CHARACTERS).map(plain).collect()
}
