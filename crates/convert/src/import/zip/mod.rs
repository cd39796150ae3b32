//! A zip's files as several inputs. A workbook is a zip too, and shares the `directory`.

mod directory;
mod member;

use glob::Pattern;
use permafrost_core::store::{Location, Scratch};
use permafrost_format::{Error, ErrorExt, Result};

use super::detect::{has_table_extension, is_litter, is_named_as_log};
use super::options::MEMBER;
use super::summary::first_few;
use super::{InputOptions, SourceFile};

pub(super) use self::directory::{Directory, Entry};
pub(super) use self::member::Member;

/// Which of a zip's files are wanted.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Tables(&'a InputOptions),
    /// All that deleting the zip would lose.
    Everything,
}

/// The wanted files, in the order of their names.
pub(super) fn members(
    zip: &SourceFile,
    mut directory: Directory,
    wanted: Wanted,
    scratch: &Scratch,
) -> Result<Vec<SourceFile>> {
    let mut entries = directory.files()?;
    entries.retain(|entry| !entry.name.split('/').any(|it| it == "__MACOSX" || is_litter(it)));
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    if let Wanted::Tables(options) = wanted {
        keep_tables(&mut entries, options)?;
    }
    if entries.is_empty() {
        return Err(Error::input("the zip holds no file"));
    }
    directory.check_readable(&entries, "unzip it, and freeze its files")?;

    let takes_keys = match wanted {
        Wanted::Tables(options) => options.folder_keys != Some(false),
        Wanted::Everything => true,
    };
    let open = |entry: &Entry| {
        let member = Member::new(zip, &mut directory, entry, scratch)?;
        zip.member(&entry.name, member, takes_keys)
    };
    entries.iter().map(open).collect()
}

fn keep_tables(entries: &mut Vec<Entry>, options: &InputOptions) -> Result<()> {
    let is_hidden = |part: &str| part.starts_with('.') && !matches!(part, "." | "..");
    let Some(glob) = &options.member else {
        entries.retain(|entry| !entry.name.split('/').any(is_hidden));
        let takes_any = entries.len() == 1 || options.format.is_some();
        return match entries.iter().find(|entry| !takes_any && !may_be_a_table(entry.file_name())) {
            None => Ok(()),
            Some(other) => Err(Error::input(format!(
                "its file {:?} may be no table; name the tables with a glob, as in {MEMBER} '*.csv'",
                other.name
            ))),
        };
    };

    let pattern = Pattern::new(glob).ok();
    let matches = |name: &str| name == glob || pattern.as_ref().is_some_and(|it| it.matches(name));
    let names = Vec::from_iter(entries.iter().map(|entry| entry.name.clone()));
    let wants_hidden = glob.split('/').any(is_hidden);
    entries.retain(|entry| {
        (matches(&entry.name) || matches(entry.file_name()))
            && (wants_hidden || !entry.name.split('/').any(is_hidden))
    });
    if entries.is_empty() && !names.is_empty() {
        let message =
            format!("{MEMBER}: {glob:?} matches none of its files: {}", first_few(&names));
        return Err(Error::input(message));
    }
    Ok(())
}

/// A file without an extension is as likely to be a `README` as a table.
fn may_be_a_table(name: &str) -> bool {
    has_table_extension(name) || is_named_as_log(name) || Location::has_archive_extension(name)
}
