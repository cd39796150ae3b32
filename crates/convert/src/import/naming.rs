//! The names that columns have in the table, and what is said when they drift from file to file.

use ahash::{AHashMap, AHashSet};
use permafrost_format::types::Precedent;
use permafrost_format::{Error, ErrorExt, Result};

use super::InputOptions;
use super::options::RENAME;
use super::schema::{ColumnGroup, ColumnValues};
use super::summary::excerpt;
use super::values::Remarks;

/// More than this many are a file of another table, not a drift.
const MOST_NAMED: usize = 50;

#[derive(Clone)]
pub(super) struct Naming {
    renames: AHashMap<String, String>,
    /// The table's names so far.
    known: AHashSet<String>,
    /// By their lower case. Two that share it leave `None`.
    by_lower_case: AHashMap<String, Option<String>>,
}

impl Naming {
    pub(super) fn new(options: &InputOptions, precedent: Option<&Precedent>) -> Self {
        let renames = options.renames.iter().cloned().collect();
        let mut naming = Self { renames, known: AHashSet::new(), by_lower_case: AHashMap::new() };
        naming
            .learn(precedent.iter().flat_map(|it| it.schema.fields()).map(|it| it.name().as_str()));
        naming
    }

    fn learn<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        for name in names.filter(|name| self.known.insert((*name).to_owned())) {
            let entry = self.by_lower_case.entry(name.to_lowercase());
            entry.and_modify(|only| *only = None).or_insert_with(|| Some(name.to_owned()));
        }
    }

    pub(super) fn lacks(&self, name: &str) -> bool {
        !self.known.is_empty() && !self.known.contains(name)
    }

    /// The table's name for a column that a file calls `own`.
    pub(super) fn of<'a>(&'a self, own: &'a str) -> &'a str {
        let name = self.renames.get(own).map_or(own, String::as_str);
        match self.known.contains(name) || self.known.is_empty() {
            true => name,
            false => self
                .by_lower_case
                .get(&name.to_lowercase())
                .and_then(Option::as_deref)
                .unwrap_or(name),
        }
    }

    /// Gives the columns of `groups` the table's names.
    pub(super) fn apply(mut self, groups: &mut [ColumnGroup], remarks: &mut Remarks) -> Result<()> {
        self.check_renames(groups)?;
        for group in groups {
            let renamed = |own: &str| self.renames.get(own).map_or(own, String::as_str).to_owned();
            let mut taken: AHashSet<String> = group.names().map(renamed).collect();
            if taken.len() < group.names().collect::<AHashSet<_>>().len() {
                let message = format!("{RENAME} would give two of its columns one name");
                return Err(Error::option(message).in_file(&group.file));
            }
            for (name, values) in &mut group.columns {
                let (mut new, matched) = (renamed(name), self.of(name).to_owned());
                if taken.insert(matched.clone()) {
                    remarks.guess(&matched, "matched though its letter case differs (--rename)");
                    new = matched;
                }
                if let ColumnValues::Typed(field) = values {
                    *field = field.as_ref().clone().with_name(&new).into();
                }
                *name = new;
            }
            self.learn(group.names());
        }
        Ok(())
    }

    /// A file that has the new name already needs no renaming, so one command suits every month.
    fn check_renames(&self, groups: &[ColumnGroup]) -> Result<()> {
        let names: AHashSet<&str> = groups.iter().flat_map(ColumnGroup::names).collect();
        let is_misspelt = |(old, new): &(&String, &String)| {
            !names.contains(old.as_str()) && !names.contains(new.as_str())
        };
        match self.renames.iter().find(is_misspelt) {
            Some((old, _)) => Err(Error::option(format!("{RENAME}: there is no column {old:?}"))),
            None => Ok(()),
        }
    }
}

/// For each file whose columns are not those of the archives, or else of the first file, a warning.
/// The `supplied` ones come from elsewhere than a file's content.
pub(super) fn drift_of(
    groups: &[ColumnGroup],
    precedent: Option<&Precedent>,
    supplied: &[&str],
) -> Vec<String> {
    let fields = precedent.iter().flat_map(|precedent| precedent.schema.fields());
    let mut expected: Vec<&str> = fields.map(|field| field.name().as_str()).collect();
    if expected.is_empty() {
        expected.extend(groups.iter().take(1).flat_map(ColumnGroup::names));
    }
    expected.retain(|name| !supplied.contains(name));
    let known: AHashSet<&str> = expected.iter().chain(supplied).copied().collect();

    let mut said = AHashSet::new();
    let warning = |group: &ColumnGroup| {
        let own: AHashSet<&str> = group.names().collect();
        let new: Vec<&str> = group.names().filter(|name| !known.contains(name)).collect();
        let missing: Vec<&str> = expected.iter().copied().filter(|it| !own.contains(it)).collect();
        let drift = describe(&new, &missing).filter(|drift| said.insert(drift.clone()))?;
        Some(format!("{} {drift}", group.file))
    };
    groups.iter().filter_map(warning).collect()
}

fn describe(new: &[&str], missing: &[&str]) -> Option<String> {
    let list = |names: &[&str]| {
        let shown = Vec::from_iter(names.iter().take(MOST_NAMED).map(|name| excerpt(name)));
        let noun = if names.len() == 1 { "column" } else { "columns" };
        let more = if names.len() > MOST_NAMED { " and more" } else { "" };
        format!("{noun} {}{more}", shown.join(", "))
    };
    let advice = match (new, missing) {
        ([], []) => return None,
        ([], _) => return Some(format!("lacks the {}; its rows have NULL there", list(missing))),
        (_, []) => return Some(format!("has the new {}; other rows have NULL there", list(new))),
        ([new], [old]) => {
            format!("--rename {}", shell_word(&format!("{}={}", quoted(new), quoted(old))))
        }
        _ => "--rename OLD=NEW".to_owned(),
    };
    Some(format!(
        "has the new {}, and lacks the {}; if that is only another name, say {advice} \
         (with --replace, once it is added)",
        list(new),
        list(missing)
    ))
}

fn is_plain(text: &str, marks: &str) -> bool {
    text.chars().all(|it| it.is_alphanumeric() || marks.contains(it))
}

fn quoted(name: &str) -> String {
    if is_plain(name, "_ ") {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('"', "\"\""))
    }
}

fn shell_word(text: &str) -> String {
    if is_plain(text, "_=") {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
