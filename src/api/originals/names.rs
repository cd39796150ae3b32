//! The paths under which sources are written. Their names come from a file, and may be anything.

use std::collections::HashSet;

use permafrost_format::layout::SourceRecord;

const COMPRESSORS: [&str; 4] = [".gz", ".zst", ".zstd", ".xz"];
/// File systems allow 255 bytes in a name, and a number may be added.
const MOST_NAME_BYTES: usize = 240;

/// `name` without a compressor's extension.
pub(super) fn unpacked(name: &str) -> &str {
    let rest = |end: &&str| {
        let (rest, own) = name.split_at_checked(name.len().checked_sub(end.len())?)?;
        own.eq_ignore_ascii_case(end).then_some(rest)
    };
    COMPRESSORS.iter().find_map(rest).filter(|rest| !rest.is_empty()).unwrap_or(name)
}

pub(super) fn answers_to(source: &SourceRecord, name: &str) -> bool {
    let in_zip =
        source.name.to_ascii_lowercase().find(".zip/").map(|at| &source.name[at + ".zip/".len()..]);
    in_zip.into_iter().chain([&*source.name]).any(|own| own == name || unpacked(own) == name)
}

/// Hands out paths inside one folder, no two of which a file system would take for the same.
#[derive(Default)]
pub(super) struct Names {
    taken: HashSet<String>,
}

impl Names {
    pub(super) fn take(&mut self, name: &str) -> String {
        let path = Vec::from_iter(name.split('/').filter(|part| !part.is_empty()).map(harmless));
        let path = if path.is_empty() { "_".to_owned() } else { path.join("/") };
        let file = path.rfind('/').map_or(0, |slash| slash + 1);
        let (stem, extension) =
            path.split_at(path.rfind('.').filter(|&at| at > file).unwrap_or(path.len()));
        let mut candidate = path.clone();
        for number in 2.. {
            if self.taken.insert(candidate.to_lowercase()) {
                break;
            }
            candidate = format!("{stem} ({number}){extension}");
        }
        candidate
    }
}

fn harmless(part: &str) -> String {
    let is_special = |character: char| {
        character.is_control() || cfg!(windows) && "\\:<>\"|?*".contains(character)
    };
    // The last is a folder's own records, which a file there would corrupt.
    if [".", "..", "_permafrost"].iter().any(|special| part.eq_ignore_ascii_case(special)) {
        return format!("_{part}");
    }
    let part = part.replace(is_special, "_");
    part[part.ceil_char_boundary(part.len().saturating_sub(MOST_NAME_BYTES))..].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_the_folder_or_meets_another() {
        let mut names = Names::default();
        let given = ["a.csv", "A.csv", "../../etc/x", "/abs", "", "k=v/a\n.csv", ".x", ".x"];
        assert_eq!(
            given.map(|name| names.take(name)),
            ["a.csv", "A (2).csv", "_../_../etc/x", "abs", "_", "k=v/a_.csv", ".x", ".x (2)"]
        );
    }
}
