//! Writes that are under way, or were killed.
//!
//! Each has an id. The names of its new archives hold that id, and while `_permafrost/ID.pending`
//! exists, such an archive counts only if a manifest lists it.

use chrono::{NaiveDateTime, TimeDelta, Utc};
use object_store::path::Path;
use object_store::{PutMode, PutPayload};
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use crate::store::{Location, Output, Place, RECORDS, store_error};

/// Starts the name of a folder in which a write's files wait.
const STAGING: &str = "_staging-";
const CHANGE_ID_DIGITS: usize = 12;
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%3f";
const TIME_BYTES: usize = "20211231T235959999".len();
const APPEND_ID_BYTES: usize = TIME_BYTES + "-01234567".len();
/// An append that has not ended after this long is taken to have been killed.
const LONGEST_APPEND: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::table) enum Purpose {
    /// Hides the write's new archives.
    Pending,
    /// The folder is getting its first manifest, so no write may go by without it.
    Founding,
}

/// An empty file, whose name says all.
#[derive(Clone, Debug)]
pub(in crate::table) struct Marker {
    /// The folder in whose records it lies.
    pub folder: Place,
    pub id: String,
    pub purpose: Purpose,
}

impl Purpose {
    fn extension(self) -> &'static str {
        match self {
            Self::Pending => ".pending",
            Self::Founding => ".founding",
        }
    }
}

impl Marker {
    pub(in crate::table) fn new(folder: &Place, id: &str, purpose: Purpose) -> Self {
        Self { folder: folder.clone(), id: id.to_owned(), purpose }
    }

    /// The marker at `path`, if that is one. `near` is any place in its store.
    pub(in crate::table) fn at(path: &Path, near: &Place) -> Option<Self> {
        let name = path.filename()?;
        let parse = |purpose: Purpose| Some((name.strip_suffix(purpose.extension())?, purpose));
        let (id, purpose) = parse(Purpose::Pending).or_else(|| parse(Purpose::Founding))?;
        let records = path.parent().filter(|records| records.filename() == Some(RECORDS))?;
        let folder = near.at(&records.parent()?).ok()?;
        is_write_id(id).then(|| Self::new(&folder, id, purpose))
    }

    pub(in crate::table) fn hides(&self, path: &Path) -> bool {
        self.purpose == Purpose::Pending
            && path.filename().is_some_and(|name| name.contains(&self.id))
            && Location::has_archive_extension(path.as_ref())
            && self.folder.holds(path)
    }

    /// Its path from its folder.
    pub(in crate::table) fn path(&self) -> String {
        format!("{RECORDS}/{}{}", self.id, self.purpose.extension())
    }

    pub(in crate::table) fn place(&self) -> Result<Place> {
        self.folder.join(&self.path())
    }

    pub(in crate::table) async fn put(&self) -> Result<()> {
        Output::create(&self.place()?, true).await?.commit(Ok(())).await
    }

    /// Some stores accept the condition on a write and ignore it. The marker must exist.
    pub(in crate::table) async fn check_conditional_writes(&self) -> Result<()> {
        let place = self.place()?;
        if place.local_path.is_some() {
            return Ok(());
        }
        // A rival that has founded the manifest may have deleted the marker, but only once.
        for _ in 0..2 {
            match place.store.put_opts(&place.path, PutPayload::new(), PutMode::Create.into()).await
            {
                Err(object_store::Error::AlreadyExists { .. }) => return Ok(()),
                Ok(_) | Err(object_store::Error::NotImplemented { .. }) => {}
                Err(error) => return Err(store_error(error)),
            }
        }
        let message = "a manifest needs a store with conditional writes, and this one has none";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

/// The id of a write that depends on what the folder holds, so that any other commit dooms it.
pub(in crate::table) fn new_change_id() -> String {
    loop {
        // The digits at the start of a UUID are all random.
        let id = uuid::Uuid::new_v4().simple().to_string()[..CHANGE_ID_DIGITS].to_owned();
        if is_change_id(&id) {
            return id;
        }
    }
}

/// It has a letter, which tells it from a time in a name that a user chose.
fn is_change_id(text: &str) -> bool {
    text.len() == CHANGE_ID_DIGITS
        && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        && text.bytes().any(|byte| byte.is_ascii_alphabetic())
}

/// The id of a write that only adds files. The time comes first, so that they list in order.
pub(in crate::table) fn new_append_id() -> String {
    let unique = uuid::Uuid::new_v4().simple().to_string();
    format!("{}-{}", Utc::now().format(TIME_FORMAT), &unique[..8])
}

/// Whether `id` is that of an append which may still commit, whatever others do meanwhile.
pub(in crate::table) fn is_running_append(id: &str) -> bool {
    let start = id.get(..TIME_BYTES).map(|time| NaiveDateTime::parse_from_str(time, TIME_FORMAT));
    start.and_then(Result::ok).is_some_and(|start| Utc::now().naive_utc() - start < LONGEST_APPEND)
}

/// The id of the append that has made the archive at `path`, if one has.
pub(in crate::table) fn append_id_in(path: &Path) -> Option<&str> {
    append_id_of(path.filename().filter(|name| Location::has_archive_extension(name))?)
}

/// Any other text might be a part of the name of a user's file.
pub(super) fn is_write_id(text: &str) -> bool {
    is_change_id(text) || append_id_of(text).is_some()
}

/// The id of the append with which `name`, a file's or a task's, starts.
pub(in crate::table) fn append_id_of(name: &str) -> Option<&str> {
    let id = name.get(..APPEND_ID_BYTES)?;
    let fits = |(position, byte): (usize, u8)| match position {
        8 => byte == b'T',
        TIME_BYTES => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    id.bytes().enumerate().all(fits).then_some(id)
}

/// What a file's name holds beside the id of a change. `None` if a user chose that name.
pub(in crate::table) fn without_change_id(path: &Path) -> Option<&str> {
    let (stem, _extension) = path.filename()?.rsplit_once('.')?;
    let named = stem.rsplit_once('-').filter(|(_, id)| is_change_id(id));
    named.map(|(rest, _)| rest).or_else(|| append_id_in(path).map(|_| stem))
}

/// The folder, from the table's, in which the files of a write wait.
pub(in crate::table) fn staging_of(id: &str) -> String {
    format!("{RECORDS}/{STAGING}{id}")
}

/// The id of the write among whose waiting files `path` lies.
pub(in crate::table) fn staging_id_in(path: &str) -> Option<&str> {
    path.rsplit('/').skip(1).find_map(|folder| folder.strip_prefix(STAGING))
}

/// Whether a path is one that a write makes on its way, and that is no archive to any reader.
pub(in crate::table) fn is_leftover(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_staged = name.ends_with(".staged") && staging_id_in(path).is_some();
    is_staged || name.starts_with(".permafrost-") && name.ends_with(".tmp")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_a_write_has_made_up_may_change() {
        let stem = |name: &str| without_change_id(&Path::from(name)).map(str::to_owned);
        let appended = format!("{}-0a1b2c3d-00000", new_append_id());
        assert_eq!(stem(&format!("t/2021-01-{}.pf", new_change_id())).unwrap(), "2021-01");
        assert_eq!(stem(&format!("{appended}.permafrost")).unwrap(), appended);
        assert_eq!(stem(&format!("{appended}-{}.pf", new_change_id())).unwrap(), appended);
        assert_eq!(stem("sales-202101011200.permafrost"), None);
    }

    #[test]
    fn only_a_recent_append_may_be_running() {
        assert!(is_running_append(&new_append_id()));
        assert!(!is_running_append("20010101T000000000-01234567"));
        assert!(!is_running_append(&new_change_id()));
    }
}
