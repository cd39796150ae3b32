//! How rows that join a table are written, by what its files are like.

use std::collections::HashSet;

use arrow::datatypes::Schema;
use object_store::ObjectMeta;
use permafrost_format::layout::Header;
use permafrost_format::options::keeping::for_new_rows;
use permafrost_format::options::{ReadOptions, WriteOptions, WriteOptionsExt};
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};
use serde::{Deserialize, Serialize};

use super::manifest::{Entry, Records, append_id_in};
use super::{Append, Member, Survey, Table, open_each};
use crate::file::Archive;
use crate::store::{Location, Place, is_denial};

/// What could be seen of a table.
#[derive(Default)]
struct Sample {
    archives: Vec<Archive>,
    /// Why a file that is known to be encrypted did not open.
    unopened: Option<Error>,
    /// Why it is unknown whether some part is encrypted.
    doubt: Option<Error>,
}

/// Why new rows are encrypted as they are. That must still hold when they are committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Secrecy {
    Stated,
    /// No file of the table was encrypted.
    Plain,
    /// They are for the recipients of the file with this digest.
    Like(String),
}

impl Secrecy {
    /// A `rekey`, or a first encrypted file, may have come in between.
    pub(super) async fn still_holds(&self, survey: &Survey) -> bool {
        let mut listed = survey.owners.iter().flat_map(|owner| &owner.manifest.files);
        match self {
            Self::Stated => true,
            Self::Plain if survey.members.is_empty() => !listed.any(|entry| entry.encrypted),
            Self::Plain => {
                !survey.members.iter().filter_map(|it| survey.entry_of(it)).any(|it| it.encrypted)
            }
            Self::Like(digest) => {
                let has_digest =
                    |archive: &Archive| hex::encode(archive.description.digest) == *digest;
                listed.any(|entry| entry.digest == *digest)
                    || open_each(&survey.members).await.iter().flatten().any(has_digest)
            }
        }
    }
}

impl Append {
    /// `options` for the statement's rows, which have `schema` and join `folder`. They can join one
    /// that has a damaged file, but never so that an encrypted table becomes partly plain unasked.
    pub async fn join(
        &mut self,
        folder: &Table,
        options: &WriteOptions,
        schema: &Schema,
        read: &ReadOptions,
    ) -> Result<WriteOptions> {
        let is_stated = options.encrypts() || options.refuses_encryption();
        let Sample { archives, unopened, doubt } = folder.sample().await?;
        let mut unlocked = Vec::new();
        for archive in archives {
            match archive.clone().unlock(read).await {
                Err(_) if is_stated => unlocked.push(archive),
                archive => unlocked.push(archive?),
            }
        }

        let mut headers: Vec<&Header> = unlocked.iter().map(|it| &it.description.header).collect();
        headers.retain(|header| !(options.refuses_encryption() && header.is_confidential()));
        let kept = for_new_rows(options, &headers, schema, read)?;
        let encrypted =
            unlocked.iter().find(|archive| archive.description.header.is_confidential());
        self.secrecy = match encrypted {
            _ if is_stated => Secrecy::Stated,
            None => Secrecy::Plain,
            Some(model) => Secrecy::Like(hex::encode(model.description.digest)),
        };
        match unopened.or(doubt.filter(|_| headers.is_empty()).map(cannot_tell)) {
            Some(error) if !is_stated && !kept.encrypts() => Err(error),
            _ => Ok(kept),
        }
    }
}

/// `options` for one archive at `place`. If its folder is an encrypted table, so is that archive,
/// unless they say otherwise.
pub async fn joining_folder_of(place: &Place, options: &WriteOptions) -> Result<WriteOptions> {
    let is_stated = options.encrypts() || options.refuses_encryption();
    let is_member = Location::has_archive_extension(place.path.as_ref());
    let Some(folder) = place.parent().filter(|_| is_member && !is_stated) else {
        return Ok(options.clone());
    };
    // Archives that their owner has named may just lie together, as in a home folder.
    let table = Table::new(Location::of_folder(&folder), folder.store.clone());
    let is_appended = |file: &ObjectMeta| append_id_in(&file.location).is_some();
    let is_table =
        Records::above(&table.behind_links().await?.place).await?.iter().any(Records::has_manifest)
            || folder.children().await.is_ok_and(|files| files.iter().any(is_appended));
    if !is_table {
        return Ok(options.clone());
    }
    let no_columns = Schema::empty();
    let joined =
        Append::new(Vec::new(), "").join(&table, options, &no_columns, options.keys()).await?;
    Ok(options.clone().encrypted_like(&joined))
}

impl Table {
    async fn sample(&self) -> Result<Sample> {
        let mut survey = match self.survey().await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Sample::default()),
            Err(error) if is_denial(&error) => {
                return Ok(Sample { doubt: Some(error), ..Sample::default() });
            }
            survey => survey?,
        };
        // A new subfolder is a part of the table above it.
        if let Some(owner) = survey.owner_of(&self.place.path).filter(|_| survey.members.is_empty())
        {
            survey = self.at(Location::of_folder(&owner.root)).survey().await?;
        }

        let members = survey.one_of_each_kind();
        let mut sample = Sample { doubt: survey.faults().into_iter().next(), ..Sample::default() };
        for (opened, member) in open_each(&members).await.into_iter().zip(&members) {
            match opened {
                Ok(archive) => sample.archives.push(archive),
                Err(error) => match Archive::was_confidential(&member.object).await {
                    Some(true) => sample.unopened = Some(error),
                    Some(false) => {}
                    None => sample.doubt = Some(error),
                },
            }
        }
        Ok(sample)
    }
}

impl Survey {
    fn entry_of(&self, member: &Member) -> Option<&Entry> {
        let owner = self.owner_of(&member.path)?;
        owner.manifest.entry(&owner.root.relative(&member.path)?)
    }

    /// A manifest tells which of its files are alike.
    fn one_of_each_kind(&self) -> Vec<Member> {
        let mut kinds = HashSet::new();
        let is_first =
            |member: &&Member| self.entry_of(member).is_none_or(|it| kinds.insert(it.kind()));
        self.members.iter().filter(is_first).cloned().collect()
    }
}

fn cannot_tell(cause: Error) -> Error {
    let [recipients, encrypt] = ["recipients", "encrypt"].map(OptionName);
    let message = format!(
        "whether this folder is encrypted cannot be told ({}); name the {recipients}, or set \
         {encrypt} to false",
        cause.message()
    );
    Error::new(cause.kind(), message).in_file(cause.path().unwrap_or_default())
}
