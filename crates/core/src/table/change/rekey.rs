//! Giving encrypted archives other recipients.

use permafrost_format::layout::{Description, RowHistory};
use permafrost_format::options::keeping::for_same_rows;
use permafrost_format::options::{ReadOptions, ReadOptionsExt, WriteOptions, WriteOptionsExt};
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};

use crate::file::write::rewrite::{Part, Rewrite, Step, rewrite};
use crate::file::{Archive, Environment, Written};
use crate::store::{Location, Need, Place};
use crate::table::commit::Intent;
use crate::table::{Change, Table, open_all, open_locked, put_file, retrying};

/// An archive that has its new recipients.
#[derive(Clone, Debug)]
pub struct Rekeyed {
    /// How messages spell it.
    pub name: String,
    /// Its new fingerprint.
    pub digest: String,
}

impl Rekeyed {
    fn new(name: &str, description: &Description) -> Self {
        Self { name: name.to_owned(), digest: hex::encode(description.digest) }
    }
}

struct Job<'a> {
    environment: &'a Environment,
    /// These name the new recipients.
    options: &'a WriteOptions,
    read: &'a ReadOptions,
}

impl Table {
    /// Encrypts each member as `options` say, all or none. The files of a glob without a manifest
    /// change one by one.
    pub async fn rekey(
        &self,
        environment: &Environment,
        options: &WriteOptions,
        read: &ReadOptions,
    ) -> Result<Vec<Rekeyed>> {
        let job = Job { environment, options, read };
        let mut parts = vec![self.clone()];
        if self.location.has_globs() {
            let survey = self.survey().await?.found()?;
            if survey.owners.is_empty() {
                open_all(&survey.members, read).await?.iter().try_for_each(check_has_file_key)?;
                let file = |path| Ok(self.at(Location::of_file(&self.place.at(path)?)));
                parts = survey.members.iter().map(|it| file(&it.path)).collect::<Result<_>>()?;
            }
        }
        let mut rekeyed = Vec::new();
        for part in &parts {
            rekeyed.extend(retrying(|| job.run(part)).await?);
        }
        Ok(rekeyed)
    }
}

/// Writes the unlocked `archive` to `output`, encrypted as `options` say.
pub async fn rekey_to(
    environment: &Environment,
    archive: &Archive,
    output: &Place,
    options: &WriteOptions,
    read: &ReadOptions,
) -> Result<Rekeyed> {
    check_has_file_key(archive)?;
    let job = Job { environment, options, read };
    let write = |place: Place| async move { Ok((job.write(archive, &place).await?, ())) };
    let (written, ()) = put_file(output, options.overwrites(), write).await?;
    Ok(Rekeyed::new(&output.name, &written.description))
}

impl Job<'_> {
    async fn run(&self, table: &Table) -> Result<Vec<Rekeyed>> {
        let change = table.change().await?;
        change.survey.check_found()?;
        let members = change.members()?.to_vec();
        if self.has_resumed(&change) {
            let archives = open_locked(&members).await?;
            return Ok(archives
                .iter()
                .map(|it| Rekeyed::new(&it.object.name, &it.description))
                .collect());
        }
        let archives = open_all(&members, self.read).await?;
        archives.iter().try_for_each(check_has_file_key)?;
        let need = Need::of(archives.iter().map(|archive| &archive.object));
        need.check().await?;

        let paths: Vec<_> = members.iter().map(|member| member.path.clone()).collect();
        let mut transaction = change.begin(Intent::Erase, &paths).await?;
        transaction.request = self.request(table, &transaction.drafts.id);
        let rekeyed = async {
            let mut rekeyed = Vec::new();
            for (member, archive) in members.iter().zip(&archives) {
                let draft = transaction.replace(member, archive).await?;
                let written = self.write(archive, &draft.place).await?;
                transaction.put(&draft, &written)?;
                rekeyed.push(Rekeyed::new(&draft.target.name, &written.description));
            }
            Ok(rekeyed)
        };
        let rekeyed = rekeyed.await;
        transaction.conclude(rekeyed).await
    }

    /// Whether this very command was killed after its commit. The old key opens nothing by now.
    fn has_resumed(&self, change: &Change) -> bool {
        let is_same = |(id, request): &(String, String)| {
            self.request(&change.table, id).as_ref() == Some(request)
        };
        change.resumed.as_ref().is_some_and(is_same)
    }

    /// A tag, under the old key, of the location and the new recipients.
    fn request(&self, table: &Table, write_id: &str) -> Option<String> {
        let request = (write_id, table.location.canonical(), self.options.recipients().ok()?);
        self.read.tag(&serde_json::to_vec(&request).ok()?).ok().map(hex::encode)
    }

    /// It gets a new file key, which no old copy gives away. Its blocks are not compressed again.
    async fn write(&self, archive: &Archive, place: &Place) -> Result<Written> {
        let header = &archive.description.header;
        let mut history = RowHistory::of(header);
        let options = for_same_rows(self.options, &[header], &mut history, self.read)?;
        let parts = Part::all_of(std::slice::from_ref(archive), |chunks| vec![Step::Copy; chunks]);
        let job = Rewrite { schema: header.schema.clone(), parts, options, history };
        rewrite(self.environment, job, place, self.read).await
    }
}

fn check_has_file_key(archive: &Archive) -> Result<()> {
    let header = &archive.description.header;
    if header.is_confidential() {
        return Ok(());
    }
    let what = if header.encrypted { "of format 1" } else { "not encrypted" };
    let option = OptionName("recipients");
    let message = format!("it is {what}; freeze it to a new archive with {option}");
    Err(Error::new(ErrorKind::Unsupported, message).in_file(&archive.object.name))
}
