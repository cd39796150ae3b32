//! Whether a file is new to a folder, known to it, or another version of a known one.

use datafusion::prelude::SessionContext;
use permafrost_convert::{SourceFacts, SourceFile};
use permafrost_core::ReadOptions;
use permafrost_core::internal::{Entry, ErrorExt, OptionName, Scratch, Transaction, blocking};
use permafrost_core::{Error, ErrorKind, Result, SourceRecord};

use super::members::{check_intact, open, with_sources};
use super::{AddOptions, AddedFile};
use crate::api::source::record_of;
use crate::sql::input::open_file;

const SOURCE_NAME: OptionName = OptionName("source_name");

/// A file from outside the folder.
pub(super) struct Candidate {
    pub file: SourceFile,
    pub sha256: String,
    pub is_archive: bool,
}

pub(super) enum Admission {
    Known(AddedFile),
    /// Each source whose rows must go first: the archive's path, and the source's SHA-256.
    New {
        replaces: Vec<(String, String)>,
    },
}

impl Candidate {
    pub(super) async fn open(
        ctx: &SessionContext,
        input: &str,
        options: &AddOptions,
        scratch: &Scratch,
    ) -> Result<Self> {
        let file = open_file(&ctx.runtime_env(), input, scratch).await?;
        let file = options.source_name.iter().fold(file, SourceFile::with_name);
        let input_options = options.freeze.source.input.clone();
        blocking(move || {
            Ok(Self {
                sha256: hex::encode(file.fingerprint()?.1),
                is_archive: file.is_archive(&input_options)?,
                file,
            })
        })
        .await
    }

    /// For an archive, which is recorded as a source beside those that it has itself.
    pub(super) fn record(&self, rows: u64) -> Result<SourceRecord> {
        let ((bytes, sha256), name) = (self.file.fingerprint()?, self.file.file_name().to_owned());
        Ok(record_of(SourceFacts { name, bytes, rows, sha256, settings: Default::default() }, 0))
    }

    pub(super) fn check_name_is_unique<'a>(
        &self,
        mut others: impl Iterator<Item = &'a Self>,
    ) -> Result<()> {
        others.find(|other| other.file.file_name() == self.file.file_name()).map_or(
            Ok(()),
            |other| {
                let message = format!(
                    "{} has the same name; add them one by one, each with its own {SOURCE_NAME}",
                    other.file.name()
                );
                Err(Error::new(ErrorKind::AlreadyExists, message).in_file(self.file.name()))
            },
        )
    }
}

pub(super) async fn admit(
    ctx: &SessionContext,
    transaction: &mut Transaction,
    candidate: &Candidate,
    replace: bool,
    read: &ReadOptions,
) -> Result<Admission> {
    let (files, name) = (with_sources(ctx, transaction, read).await?, candidate.file.file_name());
    let listed =
        || files.iter().flat_map(|file| file.sources.iter().map(move |source| (file, source)));
    let namesakes = Vec::from_iter(
        listed().filter(|(_, source)| source.name == name && source.sha256 != candidate.sha256),
    );
    let same = Vec::from_iter(listed().filter(|(_, source)| source.sha256 == candidate.sha256));
    let refuse = |message: String| {
        Err(Error::new(ErrorKind::AlreadyExists, message).in_file(candidate.file.name()))
    };
    if let Some((file, source)) = same.iter().find(|(_, source)| source.complete) {
        if replace && !namesakes.is_empty() && source.name != name {
            return refuse(format!(
                "the folder has this very content as {:?}, so it cannot replace {name:?} too",
                source.name
            ));
        }
        // The owner may delete the file on this word, so the archive must still be whole.
        let archive = open(ctx, transaction, &file.path, read).await?;
        check_intact(&archive).await?;
        let records = &archive.description.header.provenance.sources;
        let rows = records
            .iter()
            .find(|record| record.sha256 == source.sha256)
            .map_or(0, |record| record.rows);
        let (name, sha256) = (source.name.clone(), source.sha256.clone());
        return Ok(Admission::Known(AddedFile {
            name,
            sha256,
            rows,
            path: archive.object.name,
            replaced: false,
            encrypted: file.encrypted,
        }));
    }
    if !namesakes.is_empty() && !replace {
        return refuse(format!(
            "the folder has another file that was named {name:?}. If this is a different export, give it a name with \
             {SOURCE_NAME}; if it corrects that one, swap their rows with {}",
            OptionName("replace")
        ));
    }
    // What damage has left of this same file makes way for all of it.
    let mut replaces = Vec::from_iter(
        namesakes
            .iter()
            .chain(&same)
            .map(|(file, source)| (file.path.clone(), source.sha256.clone())),
    );
    replaces.sort();
    replaces.dedup();
    Ok(Admission::New { replaces })
}

/// Refuses an archive, called `name`, whose rows the folder has from the same `sources`.
pub(super) fn check_sources_are_new(
    files: &[Entry],
    sources: &[SourceRecord],
    name: &str,
) -> Result<()> {
    for file in files {
        let is_listed = |record: &&SourceRecord| {
            record.rows > 0 && file.sources.iter().any(|source| source.sha256 == record.sha256)
        };
        if let Some(record) = sources.iter().find(is_listed) {
            let message = format!(
                "it holds the rows of {:?}, which the folder has in {} already",
                record.name, file.path
            );
            return Err(Error::new(ErrorKind::AlreadyExists, message).in_file(name));
        }
    }
    Ok(())
}
