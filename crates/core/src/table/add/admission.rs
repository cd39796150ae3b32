//! Whether a file is new to a folder, known to it, or another version of a known one.

use std::collections::HashMap;
use std::str::FromStr;

use object_store::path::Path;
use permafrost_format::layout::{SourceRecord, keys_in, split_sheet};
use permafrost_format::{Error, ErrorExt, ErrorKind, OptionName, Result};

use super::ledger::Held;
use super::take_in::check_intact;
use super::{Intake, Replaced};
use crate::file::Environment;

const SOURCE_NAME: OptionName = OptionName("source_name");
const SAME_CONTENT: OptionName = OptionName("same_content");

/// What to do with a file that has the very bytes of another, under another name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SameContent {
    /// It is another export that happens to be alike, so its rows count too.
    Add,
    /// It is a copy.
    Skip,
}

impl FromStr for SameContent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "add" => Ok(Self::Add),
            "skip" => Ok(Self::Skip),
            _ => Err(Error::option(format!("{SAME_CONTENT} must be add or skip, not {text:?}"))),
        }
    }
}

/// What the user has allowed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// Whether a file takes the place of the rows that came from another of its name.
    pub replaces: bool,
    /// Whether it does so even if some of those rows were erased.
    pub forces: bool,
    /// Whether it replaces even its own bytes, because they are now read under other names.
    pub reads_anew: bool,
    /// Without it, a file with another's bytes is refused.
    pub same_content: Option<SameContent>,
}

/// A file from outside the folder.
#[derive(Clone, Debug)]
pub struct Offer {
    /// How messages spell it.
    pub input: String,
    /// The name under which it is recorded.
    pub name: String,
    /// What `sha256sum` prints for it.
    pub sha256: String,
}

/// What becomes of an [`Offer`].
pub enum Admission {
    /// The folder has its rows.
    Known(Known),
    /// The offer at this earlier position brings its rows.
    SameAs(usize),
    /// It is to be written. The rows that it replaces are out already.
    New(Replaced),
}

/// A source that a folder has, in an archive that was found intact.
pub struct Known {
    /// The name under which it is recorded.
    pub name: String,
    /// The rows that it had.
    pub rows: u64,
    /// How messages spell the archive.
    pub archive: String,
    /// Whether that is encrypted.
    pub encrypted: bool,
}

enum Verdict {
    Known(Held),
    SameAs(usize),
    New { replaces: Vec<Held> },
}

/// The positions of the offers that are to be written.
#[derive(Default)]
struct Accepted<'a> {
    by_name: HashMap<&'a str, usize>,
    /// By the keys of their folders, and their digests.
    by_content: HashMap<(Vec<&'a str>, &'a str), usize>,
}

impl Intake {
    /// Decides on each of `offers`, and takes out the rows that they replace.
    pub async fn admit(
        &mut self,
        environment: &Environment,
        offers: &[Offer],
        policy: Policy,
    ) -> Result<Vec<Admission>> {
        let mut accepted = Accepted::default();
        let mut verdicts = Vec::new();
        for (position, offer) in offers.iter().enumerate() {
            let verdict = self.judge(offer, offers, &accepted, policy);
            let verdict = verdict.map_err(|error| error.in_file(&offer.input))?;
            if matches!(verdict, Verdict::New { .. }) {
                accepted.by_name.insert(&offer.name, position);
                accepted
                    .by_content
                    .entry((keys_in(&offer.name), &offer.sha256))
                    .or_insert(position);
            }
            verdicts.push(verdict);
        }

        let replaces = verdicts.iter().map(|verdict| match verdict {
            Verdict::New { replaces } => replaces.as_slice(),
            _ => &[],
        });
        let replaced = self.take_out(environment, &replaces.collect::<Vec<_>>(), policy).await?;

        let mut rows_by_archive = HashMap::new();
        let mut admissions = Vec::new();
        for ((offer, verdict), replaced) in offers.iter().zip(verdicts).zip(replaced) {
            admissions.push(match verdict {
                Verdict::Known(held) => {
                    let known = self.vouch_for(&held, &mut rows_by_archive).await;
                    Admission::Known(known.map_err(|error| error.in_file(&offer.input))?)
                }
                Verdict::SameAs(position) => Admission::SameAs(position),
                Verdict::New { .. } => Admission::New(replaced),
            });
        }
        Ok(admissions)
    }

    fn judge(
        &self,
        offer: &Offer,
        offers: &[Offer],
        accepted: &Accepted,
        policy: Policy,
    ) -> Result<Verdict> {
        let name = &offer.name;
        if let Some(&position) = accepted.by_name.get(name.as_str()) {
            let other = &offers[position];
            return (other.sha256 == offer.sha256).then_some(Verdict::SameAs(position)).ok_or_else(|| {
                let input = &other.input;
                refusal(format!("{input} has the same name; add them one by one, each with its own {SOURCE_NAME}"))
            });
        }
        let namesakes = self.ledger.with_name(name);
        let is_whole_twin =
            |held: &&Held| held.source.sha256 == offer.sha256 && held.source.complete;
        if let Some(held) = namesakes.iter().find(is_whole_twin).filter(|_| !policy.reads_anew) {
            return Ok(Verdict::Known(held.clone()));
        }
        if let Some(whole) = self.whole_workbook_for(offer)? {
            return Ok(Verdict::Known(whole.clone()));
        }
        if namesakes.iter().any(|held| held.source.sha256 != offer.sha256) && !policy.replaces {
            return Err(refusal(format!(
                "the folder has another file that was named {name:?}. If this is a different \
                 export, give it a name with {SOURCE_NAME}; if it corrects that one, swap their \
                 rows with {}",
                OptionName("replace")
            )));
        }

        let bare = name.rsplit('/').next().unwrap_or(name);
        if policy.replaces
            && namesakes.is_empty()
            && !keys_in(name).is_empty()
            && !self.ledger.with_name(bare).is_empty()
        {
            return Err(refusal(format!(
                "the folder has no {name:?} to replace, but a {bare:?} without its folders; to \
                 replace that one, name it with {SOURCE_NAME}"
            )));
        }

        // What damage has left of this same file makes way for all of it.
        let mut replaces = namesakes.to_vec();
        let twins = self.ledger.with_content(&offer.sha256);
        // Under other keys, or for another sheet, the same bytes are other rows.
        let is_rival = |held: &&Held| {
            let keys = [keys_in(&held.source.name), keys_in(name)];
            held.source.name != *name
                && (keys[0] == keys[1] || keys.iter().any(Vec::is_empty))
                && !are_other_sheets(&held.source.name, name)
        };
        let twin = twins.iter().filter(is_rival).max_by_key(|held| held.source.complete);
        let earlier = accepted.by_content.get(&(keys_in(name), offer.sha256.as_str())).copied();
        let other = twin.map(|held| &held.source.name).or(earlier.map(|it| &offers[it].name));
        match (other, policy.same_content) {
            (None, _) | (_, Some(SameContent::Add)) => {}
            (Some(other), Some(SameContent::Skip)) if namesakes.is_empty() => match (twin, earlier)
            {
                (Some(held), _) if held.source.complete => return Ok(Verdict::Known(held.clone())),
                (_, Some(position)) => return Ok(Verdict::SameAs(position)),
                _ => {
                    replaces.extend(twins.iter().filter(|held| held.source.name == *other).cloned())
                }
            },
            (Some(other), _) => {
                let if_copy = if namesakes.is_empty() { "; if it is a copy, skip" } else { "" };
                return Err(refusal(format!(
                    "{name:?} has the very same bytes as {other:?}. If its rows count too, say \
                     {SAME_CONTENT} add{if_copy}"
                )));
            }
        }
        Ok(Verdict::New { replaces })
    }

    /// A folder has a workbook whole or sheet by sheet, since neither can replace the other.
    fn whole_workbook_for(&self, offer: &Offer) -> Result<Option<&Held>> {
        let (workbook, sheet) = split_sheet(&offer.name);
        let others = match sheet {
            Some(_) => self.ledger.with_name(workbook),
            None => self.ledger.sheets_of(workbook),
        };
        let (Some(other), option) = (others.first(), OptionName("sheet")) else { return Ok(None) };
        let advice = match sheet {
            Some(_) if other.source.sha256 == offer.sha256 && other.source.complete => {
                return Ok(Some(other));
            }
            Some(_) => format!("all sheets of {workbook:?} as one; replace them with {option} '*'"),
            None => format!(
                "{:?} as a single sheet; add or replace each with {option} NAME",
                other.source.name
            ),
        };
        Err(refusal(format!(
            "the folder has {advice}. If this is another export, give it a name with {SOURCE_NAME}"
        )))
    }

    /// The owner may delete the file on this word, so its archive must still be whole.
    async fn vouch_for(
        &self,
        held: &Held,
        rows_by_archive: &mut HashMap<Path, HashMap<(String, String), u64>>,
    ) -> Result<Known> {
        // Taking another source out of its archive may have renamed that, or taken it along.
        let is_same = |other: &&Held| other.source == held.source;
        let held =
            self.ledger.with_name(&held.source.name).iter().find(is_same).ok_or_else(|| {
                refusal(
                    "its rows are among those that another input replaces; add it afterwards"
                        .to_owned(),
                )
            })?;
        let file =
            self.files.get(&held.archive).ok_or_else(|| Error::internal("a file is not listed"))?;
        if !rows_by_archive.contains_key(&held.archive) {
            let archive = file.member.clone().open().await?.unlock(&self.read).await?;
            match check_intact(&archive).await {
                Err(error) if error.kind() == ErrorKind::Cold => log::warn!(
                    "{} is in cold storage, so it is there with its size, but no byte of it was read",
                    archive.object.name
                ),
                checked => checked?,
            }
            let sources = archive.description.header.provenance.sources.iter();
            let rows = sources
                .map(|source| ((source.name.clone(), source.sha256.clone()), source.rows))
                .collect();
            rows_by_archive.insert(held.archive.clone(), rows);
        }
        Ok(Known {
            name: held.source.name.clone(),
            rows: rows_by_archive[&held.archive]
                .get(&(held.source.name.clone(), held.source.sha256.clone()))
                .copied()
                .unwrap_or(0),
            archive: self.folder.at(&held.archive)?.name,
            encrypted: file.entry.encrypted,
        })
    }

    /// Refuses an archive, called `name`, whose rows the folder has from the same `sources`.
    pub fn check_sources_are_new(
        &self,
        sources: &[SourceRecord],
        name: &str,
        same_content: Option<SameContent>,
    ) -> Result<()> {
        for source in sources.iter().filter(|source| source.rows > 0) {
            let counts = |held: &&Held| {
                held.source.name == source.name
                    || same_content != Some(SameContent::Add)
                        && !are_other_sheets(&held.source.name, &source.name)
            };
            if let Some(held) = self.ledger.with_content(&source.sha256).iter().find(counts) {
                let mut message = format!(
                    "it holds the rows of {:?}, which the folder has in {} already",
                    source.name,
                    self.transaction.path_of(&held.archive)?
                );
                if held.source.name != source.name {
                    let other = &held.source.name;
                    message +=
                        &format!(", as {other:?}. If they count twice, say {SAME_CONTENT} add");
                }
                return Err(refusal(message).in_file(name));
            }
        }
        Ok(())
    }
}

fn are_other_sheets(one: &str, other: &str) -> bool {
    split_sheet(one).1.zip(split_sheet(other).1).is_some_and(|(one, other)| one != other)
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::AlreadyExists, message)
}
