//! Paths, URLs, folders and globs, taken apart.

use std::path::{Component, PathBuf};
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::path::Path;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use permafrost_format::{Error, ErrorExt, Result};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Access, Place};

/// A location as a user wrote it, taken apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Portable", into = "Portable")]
pub struct Location {
    /// The scheme and host.
    pub store_url: Url,
    /// Up to the first segment with a wildcard.
    pub(super) path: Path,
    /// How messages spell `path`.
    pub(super) name: String,
    pub(super) globs: Vec<String>,
    pub(super) is_folder: bool,
}

/// A location as it travels to another process, whose working directory may differ.
#[derive(Serialize, Deserialize)]
struct Portable(String, String, String, Vec<String>, bool);

impl From<Location> for Portable {
    fn from(Location { store_url, path, name, globs, is_folder }: Location) -> Self {
        Self(store_url.into(), path.into(), name, globs, is_folder)
    }
}

impl TryFrom<Portable> for Location {
    type Error = Error;

    fn try_from(Portable(store_url, path, name, globs, is_folder): Portable) -> Result<Self> {
        let (store_url, path) = (
            store_url.parse().map_err(Error::internal)?,
            Path::parse(path).map_err(Error::internal)?,
        );
        Ok(Self { store_url, path, name, globs, is_folder })
    }
}

impl Location {
    /// For an input, in which `*`, `?` and `[` make a glob unless a file has that very name.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, true)
    }

    /// For an output, whose name is never a pattern.
    pub fn parse_literal(text: &str) -> Result<Self> {
        Self::parse_with(text, false)
    }

    fn parse_with(text: &str, allows_globs: bool) -> Result<Self> {
        let invalid = |error: &dyn std::fmt::Display| {
            Error::option(format!("not a valid path or URL: {error}"))
        };
        let scheme = text
            .split_once("://")
            .map(|(scheme, _)| scheme)
            .filter(|scheme| !scheme.contains(['/', '#']));
        if text.is_empty() {
            return Err(invalid(&"it is empty"));
        }
        // Its password must reach no message.
        if scheme.is_some_and(|it| it.to_ascii_lowercase().starts_with("postgres")) {
            return Err(Error::option(
                "a database can be only the input of freeze, add or diff, or the output of unfreeze",
            ));
        }
        if text.contains(' ') && text.split(' ').any(|word| word.starts_with("password=")) {
            return Err(Error::option(
                "give a database as a URL, such as postgres://app@localhost/shop",
            ));
        }
        let is_literal = !allows_globs || scheme.is_none() && std::path::Path::new(text).exists();
        let wildcard = text.match_indices(['*', '?', '[']).map(|(at, _)| at).find(|&at| {
            !is_literal
                && scheme.is_none_or(|scheme| {
                    !scheme.starts_with("http") && text[scheme.len() + 3..at].contains('/')
                })
        });
        let (literal, globs) = text.split_at(
            wildcard.map_or(text.len(), |at| text[..at].rfind('/').map_or(0, |slash| slash + 1)),
        );
        let mut url = match scheme {
            Some(scheme) => {
                Url::parse(&escape_key(scheme, literal)).map_err(|error| invalid(&error))?
            }
            None => Url::from_file_path(absolute(literal)?)
                .map_err(|()| invalid(&"it cannot be made absolute"))?,
        };
        if url.query().is_some() || url.password().is_some() {
            return Err(Error::option(
                "a URL with a query string or a password is not supported; download the file",
            ));
        }
        let path =
            Path::from_url_path(url.path()).map_err(|error| invalid(&error).in_file(text))?;
        let is_folder = literal.ends_with('/')
            || url.scheme() == "file" && url.to_file_path().is_ok_and(|path| path.is_dir());
        url.set_path("/");

        let globs = globs.split('/').filter(|glob| !glob.is_empty()).map(str::to_owned).collect();
        Ok(Self { store_url: url, path, name: literal.to_owned(), globs, is_folder })
    }

    /// The part before any glob, spelt so that it means the same from any working directory.
    pub fn url(&self) -> Url {
        let mut url = self.store_url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments
                .clear()
                .extend(self.path.as_ref().split('/'))
                .extend(self.is_folder.then_some(""));
        }
        url
    }

    /// All of it, spelt so that it means the same from any working directory.
    pub(crate) fn canonical(&self) -> String {
        format!("{}{}/{}", self.store_url, self.path, self.globs.join("/"))
    }

    /// Whether it ends with `/`, or is a folder on this machine.
    pub fn is_folder(&self) -> bool {
        self.is_folder
    }

    /// Whether it holds a wildcard.
    pub fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    /// Whether a write goes to a folder: it is one, ends with `/`, or has no extension.
    pub fn names_a_folder(&self) -> bool {
        self.is_folder || self.path.extension().is_none()
    }

    /// Whether `name` ends with `.permafrost` or `.pf`.
    pub fn has_archive_extension(name: &str) -> bool {
        name.rsplit_once('.').is_some_and(|(_, extension)| {
            ["permafrost", "pf"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        })
    }

    /// The part before any glob, in its `store`.
    pub fn place(&self, store: Arc<dyn ObjectStore>) -> Place {
        // A store that is rooted elsewhere, though registered for `file://`, must not be bypassed.
        let is_plain = self.store_url.scheme() == "file"
            && store.to_string().contains("LocalFileSystem(file:///)");
        let local_path = self.url().to_file_path().ok().filter(|_| is_plain);
        let (path, name, store_url) =
            (self.path.clone(), self.name.clone(), self.store_url.clone());
        Place {
            store,
            path,
            name,
            local_path,
            store_url,
            replaces: None,
            access: Access::default(),
            storage_class: None,
        }
    }

    /// All that lies beneath `place`.
    pub fn of_folder(place: &Place) -> Self {
        Self { is_folder: true, ..Self::of_file(place) }
    }

    /// The one file at `place`.
    pub fn of_file(place: &Place) -> Self {
        let Place { store_url, path, name, .. } = place.clone();
        Self { store_url, path, name, globs: Vec::new(), is_folder: false }
    }

    /// The same, starting from `place`.
    pub(crate) fn starting_at(&self, place: &Place) -> Self {
        Self { path: place.path.clone(), ..self.clone() }
    }

    /// Whether a file at `path` of the same store would be one of those that it names.
    pub fn names(&self, path: &Path) -> bool {
        let Some(parts) = path.prefix_match(&self.path) else {
            return false;
        };
        let parts: Vec<_> = parts.collect();
        let below = Vec::from_iter(parts.iter().map(AsRef::as_ref)).join("/");
        self.selector().is_ok_and(|selector| selector.takes_path(&below))
    }

    /// Whether it is on a web server.
    pub fn is_http(&self) -> bool {
        self.store_url.scheme().starts_with("http")
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.name, self.globs.join("/"))
    }
}

/// Escapes what a key may hold, but the parser of URLs would drop or stop at.
fn escape_key(scheme: &str, url: &str) -> String {
    const DROPPED: &AsciiSet = &CONTROLS.add(b'#').add(b' ');
    // On the web, `#` after a complete file name starts a fragment.
    let names_a_file = |before: &str| {
        let path =
            before[scheme.len() + "://".len()..].split_once('/').map_or("", |(_, path)| path);
        scheme.starts_with("http") && path.rsplit('/').next().is_some_and(|name| name.contains('.'))
    };
    let whole = url
        .rsplit_once('#')
        .filter(|(before, fragment)| names_a_file(before) && !fragment.contains(['.', '/']));
    utf8_percent_encode(whole.map_or(url, |(before, _)| before), DROPPED).to_string()
}

/// An absolute path without `..`, which object stores refuse. It need not exist.
fn absolute(text: &str) -> Result<PathBuf> {
    let home = text.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let path = std::path::absolute(
        home.unwrap_or_else(|| PathBuf::from(if text.is_empty() { "." } else { text })),
    )?;
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            // Through a link, the parent is that of the link's target.
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_never_cut_short() {
        for (url, key) in [
            ("s3://bucket/lot#1.permafrost", "lot#1.permafrost"),
            ("s3://bucket/a.b#c/é %231.pf ", "a.b#c/é #1.pf "),
            ("file:///lot#2.pf", "lot#2.pf"),
            ("http://host.example/lot#1.pf", "lot#1.pf"),
            ("http://host.example/lot.pf#top", "lot.pf"),
        ] {
            let location = Location::parse(url).unwrap();
            assert_eq!(location.path.as_ref(), key);
            assert_eq!(Location::parse(location.url().as_str()).unwrap().path.as_ref(), key);
        }
    }
}
