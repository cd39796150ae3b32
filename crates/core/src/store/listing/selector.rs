//! Which paths a glob stands for. Walks and manifests ask the same rule.

use glob::Pattern;
use permafrost_format::{Error, ErrorExt, Result};

use crate::store::FolderKey;

/// A glob, a pattern for each segment. Without any it takes all that lies beneath a folder.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selector(Vec<Pattern>);

/// The segments of the glob that may come next, in some folder.
pub(super) type Positions = Vec<usize>;

impl Selector {
    pub(crate) fn new(globs: &[String]) -> Result<Self> {
        let compile = |glob: &String| {
            Pattern::new(glob).map_err(|error| Error::option(format!("not a valid glob: {error}")))
        };
        globs.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    /// Whether it takes the file at this path below its folder.
    pub(crate) fn takes_path(&self, path: &str) -> bool {
        let mut folders = path.split('/');
        let name = folders.next_back().unwrap_or_default();
        self.0.is_empty()
            || self.takes(&folders.fold(self.start(), |at, folder| self.enter(&at, folder)), name)
    }

    pub(super) fn start(&self) -> Positions {
        self.past_empty_stars(vec![0])
    }

    /// The positions inside `folder`. With none, nothing in there is taken.
    pub(super) fn enter(&self, positions: &Positions, folder: &str) -> Positions {
        let step = |&position: &usize| match self.0.get(position) {
            None => Some(position),
            Some(pattern) if is_recursive(pattern) => Some(position),
            Some(pattern) if pattern.matches(folder) => Some(position + 1),
            // The last segment also looks inside `key=value` folders.
            Some(_) => {
                FolderKey::parse(folder).filter(|_| self.is_last(position)).map(|_| position)
            }
        };
        self.past_empty_stars(positions.iter().filter_map(step).collect())
    }

    pub(super) fn takes(&self, positions: &Positions, file: &str) -> bool {
        let matches = |&position: &usize| self.is_last(position) && self.0[position].matches(file);
        self.takes_all(positions) || positions.iter().any(matches)
    }

    pub(super) fn takes_all(&self, positions: &Positions) -> bool {
        positions.contains(&self.0.len())
    }

    fn is_last(&self, position: usize) -> bool {
        position + 1 == self.0.len()
    }

    /// `**` may stand for no folder at all.
    fn past_empty_stars(&self, mut positions: Positions) -> Positions {
        for (position, pattern) in self.0.iter().enumerate() {
            if is_recursive(pattern) && positions.contains(&position) {
                positions.push(position + 1);
            }
        }
        positions.sort_unstable();
        positions.dedup();
        positions
    }
}

fn is_recursive(pattern: &Pattern) -> bool {
    pattern.as_str() == "**"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_takes_what_its_segments_match() {
        for (glob, path, is_taken) in [
            ("*.pf", "a.pf", true),
            ("*.pf", "2021/a.pf", false),
            ("*.pf", "ano=2021/a.pf", true),
            ("20*", "2021/deep/a.pf", true),
            ("*/a.pf", "a.pf", false),
            ("*/a.pf", "2021/a.pf", true),
            ("**/a.pf", "a.pf", true),
            ("**/a.pf", "x/y/a.pf", true),
            ("**/a.pf", "x/y/b.pf", false),
            ("x/**", "x/y/b.pf", true),
            ("x/**", "y/b.pf", false),
        ] {
            let globs = Vec::from_iter(glob.split('/').map(str::to_owned));
            assert_eq!(Selector::new(&globs).unwrap().takes_path(path), is_taken, "{glob} {path}");
        }
    }
}
