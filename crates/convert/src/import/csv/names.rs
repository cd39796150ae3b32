//! Gives every column a name of its own.

use ahash::{AHashMap, AHashSet};

use crate::import::InputSummary;
use crate::import::summary::name_columns;

/// Names an unnamed third column `column_3`, and a second `a` `a_2`.
pub(in crate::import) fn column_names(header: Option<&[String]>, width: usize) -> Vec<String> {
    let header = header.unwrap_or_default();
    let written: AHashSet<&str> = header.iter().map(String::as_str).collect();
    let mut taken = AHashSet::new();
    let mut suffixes = AHashMap::new();
    let name_of = |index: usize| {
        let own = header.get(index).filter(|name| !name.is_empty());
        let stem = own.cloned().unwrap_or_else(|| format!("column_{}", index + 1));
        let mut name = stem.clone();
        while taken.contains(&name) || (own != Some(&name) && written.contains(name.as_str())) {
            let suffix = suffixes.entry(stem.clone()).or_insert(1u32);
            *suffix += 1;
            name = format!("{stem}_{suffix}");
        }
        taken.insert(name.clone());
        name
    };
    (0..width).map(name_of).collect()
}

/// Drops the last columns if they have neither a name nor a value.
pub(super) fn drop_unused(
    names: &mut Vec<String>,
    header: &[String],
    used_width: usize,
    summary: &mut InputSummary,
) {
    let named = header.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
    if named.max(used_width) < names.len() {
        names.truncate(named.max(used_width));
        summary.guesses.push("separators at the ends of lines start no column".to_owned());
    }
}

pub(in crate::import) fn report_renamed(
    names: &[String],
    header: &[String],
    summary: &mut InputSummary,
) {
    let renamed = names.iter().enumerate().filter(|&(index, name)| header.get(index) != Some(name));
    let renamed: Vec<_> = renamed.map(|(_, name)| name.as_str()).collect();
    if !renamed.is_empty() {
        summary.warnings.push(format!(
            "the header has empty or repeated names, which became {}",
            name_columns(&renamed)
        ));
    }
}
