//! The error for work that needs cold files: how many, how large, and how to get them.

use std::collections::BTreeMap;

use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

use super::class::is_record;
use super::{FileState, Object, RECORDS, standings};

const MOST_NAMES: usize = 5;

/// Files that some work would read, and a `retrieve` command that covers them.
#[derive(Clone, Debug, Default)]
pub struct Need {
    /// Warm or cold.
    pub files: Vec<Object>,
    /// Without it, the command names the file, or the folder that holds them all.
    pub command: Option<String>,
}

impl Need {
    /// The command is left open.
    pub fn of<'a>(files: impl IntoIterator<Item = &'a Object>) -> Self {
        Self { files: files.into_iter().cloned().collect(), command: None }
    }

    /// Fails unless every file can be read now.
    pub async fn check(self) -> Result<()> {
        check_warm(vec![self]).await
    }

    /// If `error` is about a cold file, one that counts all such files of this.
    pub async fn explain(self, error: Error) -> Error {
        explain_cold(error, vec![self]).await
    }
}

/// Like [`Need::explain`], for work that has several parts.
pub async fn explain_cold(error: Error, needs: Vec<Need>) -> Error {
    if error.kind() != ErrorKind::Cold {
        return error;
    }
    let fuller = check_warm(needs).await.err();
    fuller.filter(|fuller| fuller.kind() == ErrorKind::Cold).unwrap_or(error)
}

async fn check_warm(needs: Vec<Need>) -> Result<()> {
    let (mut cold, mut commands) = (Vec::new(), Vec::new());
    for Need { mut files, command } in needs {
        let mut found = standings(files.clone(), None).await?.into_iter();
        files.retain(|_| found.next().is_some_and(|standing| standing.state != FileState::Warm));
        let command = command.unwrap_or_else(|| retrieve_command(&common_to(&files), None));
        if !files.is_empty() && !commands.contains(&command) {
            commands.push(command);
        }
        cold.extend(files);
    }
    if cold.is_empty() { Ok(()) } else { Err(error_for(&cold, &commands)) }
}

/// For files that are known to be cold. There must be one.
pub(crate) fn cold(files: &[Object]) -> Error {
    match files {
        [record] if is_record(&record.meta.location) => {
            let folder = record.name.split(RECORDS).next().unwrap_or_default();
            let message = format!(
                "a rule of the bucket has moved the folder's records to cold storage. Keep \
                 `{RECORDS}/` out of that rule, and get them with `{}`",
                retrieve_command(folder, Some("false"))
            );
            Error::new(ErrorKind::Cold, message).in_file(&record.name)
        }
        _ => error_for(files, &[retrieve_command(&common_to(files), None)]),
    }
}

fn error_for(files: &[Object], commands: &[String]) -> Error {
    let place = common_to(files);
    let sizes = BTreeMap::from_iter(files.iter().map(|file| (&file.name, file.meta.size)));
    let (bytes, commands) = (sizes.values().sum::<u64>(), commands.join("` and `"));
    let message = match sizes.len() {
        1 => format!(
            "this needs 1 file of {bytes} bytes from cold storage; get it with `{commands}`"
        ),
        count => {
            let names = sizes.keys().map(|name| name.strip_prefix(&place).unwrap_or(name));
            let names = Vec::from_iter(names.take(MOST_NAMES)).join(", ");
            let more = if count > MOST_NAMES { ", …" } else { "" };
            format!(
                "this needs {count} files of {bytes} bytes from cold storage ({names}{more}); get \
                 them with `{commands}`"
            )
        }
    };
    Error::new(ErrorKind::Cold, message).in_file(place)
}

/// The one file, or the innermost folder that holds them all.
fn common_to(files: &[Object]) -> String {
    let first = files.first().map_or("", |file| &file.name);
    let folders = first.rmatch_indices('/').map(|(slash, _)| &first[..=slash]);
    let mut candidates = std::iter::once(first).chain(folders);
    let holds_all = |start: &&str| files.iter().all(|file| file.name.starts_with(start));
    candidates.find(holds_all).unwrap_or(first).to_owned()
}

/// The command that restores the files of `location` which may hold rows that meet `condition`.
pub fn retrieve_command(location: &str, condition: Option<&str>) -> String {
    let condition = condition.map(|text| format!(" --where {}", for_shell(text)));
    format!(
        "permafrost retrieve {}{} --yes --wait",
        for_shell(location),
        condition.unwrap_or_default()
    )
}

fn for_shell(text: &str) -> String {
    match text {
        _ if text.chars().all(|mark| mark.is_alphanumeric() || "/:._-=@".contains(mark)) => {
            text.into()
        }
        _ if !text.contains(['"', '$', '`', '\\', '!']) => format!("\"{text}\""),
        _ => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn a_shell_takes_any_text_as_one_word() {
        for text in ["s3://b/t/", "a = 'x y'", "\"A\" = '$(echo no) `echo no` \\ !'", "t/*.pf; b"] {
            let script = format!("printf %s {}", super::for_shell(text));
            let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(printed.stdout, text.as_bytes());
        }
    }
}
