//! The step before `rm`: decoding what an archive holds of each file, and comparing it with the file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use permafrost_convert::{InputOptions, SourceFile, is_litter};
use permafrost_core::file::{Piece, extract};
use permafrost_core::store::{Need, Scratch, blocking};
use permafrost_format::layout::{
    Digest, OTHER_CELLS, SourceRecord, is_text_source, keys_in, split_sheet,
};
use permafrost_format::options::ReadOptions;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};
use serde::Serialize;

use super::names::unpacked;
use crate::api::diff::{DiffOptions, Reader};
use crate::api::progress::Observer;
use crate::api::source::{Archives, Inputs, SourceOptions};
use crate::api::{Progress, Stage, session_read};
use crate::sql::input::{expand_unless, open_file};
use crate::sql::{environment, scratch};

/// The options of [`check`].
#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    accepts_values: bool,
    source: SourceOptions,
}

impl CheckOptions {
    /// Text must be held byte for byte.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether text may go too if the archive holds its values without its spelling.
    pub fn with_values(mut self, accepts_values: bool) -> Self {
        self.accepts_values = accepts_values;
        self
    }

    /// The key, for encrypted archives.
    pub fn with_read(mut self, options: ReadOptions) -> Self {
        self.source.read = options;
        self
    }

    /// Calls `observe` as the work goes on.
    pub fn with_progress(mut self, observe: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.source.observer = Observer::new(observe);
        self
    }
}

/// What the archives have of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Held {
    /// No record of its name or its content.
    Absent,
    /// A record of it, but other rows or other bytes.
    Differs,
    /// Each of its values.
    Values,
    /// Its very bytes, or those inside it if it is compressed.
    Bytes,
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The verdict on one file. A list of these is what `permafrost check --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckedFile {
    /// The file.
    pub path: String,
    /// What the archives have of it.
    pub held: Held,
    /// Whether that is enough for it to be deleted.
    pub ok: bool,
    /// The archive with its record.
    pub archive: Option<String>,
    /// Why it is not enough.
    pub reason: Option<String>,
}

/// Says of each file, or each file of a folder or glob, whether the archives at `location` hold it.
///
/// Their rows are decoded and compared: text byte for byte, and other formats value for value.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use datafusion_permafrost::{CheckOptions, add, check};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?; std::env::set_current_dir(&folder)?;
/// let ctx = SessionContext::new();
/// std::fs::write("january.csv", "id,total\n1,2.50\n")?;
/// add(&ctx, &["january.csv"], "archive/", &Default::default()).await?;
/// for file in check(&ctx, &["january.csv"], "archive/", &CheckOptions::new()).await? {
///     assert!(file.ok);
///     std::fs::remove_file(file.path)?;
/// }
/// # Ok(()) }
/// ```
pub async fn check(
    ctx: &SessionContext,
    files: &[&str],
    location: &str,
    options: &CheckOptions,
) -> Result<Vec<CheckedFile>> {
    let (runtime, mut archives) = (ctx.runtime_env(), Archives::default());
    archives.add(ctx, location, &options.source.read).await?;
    let (scratch, mut opened) = (scratch(&runtime), Vec::new());
    for input in files {
        // Any other hidden file would be deleted with its folder too.
        let paths = expand_unless(&runtime, input, Some(is_litter)).await?;
        if paths.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, "no file was found here").in_file(input));
        }
        // As lines, any file opens.
        let any = InputOptions::new().set("input_format", "lines")?.set("folder_keys", "true")?;
        for path in paths {
            opened.push(open_file(&runtime, &path, &any, &scratch).await?);
        }
    }
    if opened.is_empty() {
        return Err(Error::option("there is no file to check"));
    }

    let checker = Checker::new(ctx, &archives, &options.source);
    let (mut contents, mut reports) = (Vec::new(), Vec::new());
    for file in opened {
        contents.extend(checker.contents_of(file, &scratch).await?);
    }
    for mut case in checker.compare_bytes(&contents).await? {
        checker.compare_values(&mut case, &scratch).await?;
        reports.push(case.report(&archives, options.accepts_values));
    }
    Ok(reports)
}

/// Whether `extract` would give each of `files` from `archives`.
pub(in crate::api) async fn holds_bytes_of(
    ctx: &SessionContext,
    archives: &Archives,
    files: &[SourceFile],
    options: &SourceOptions,
) -> Result<bool> {
    let options = SourceOptions { observer: Observer::default(), ..options.clone() };
    let cases = Checker::new(ctx, archives, &options).compare_bytes(files).await?;
    Ok(cases.iter().all(|case| case.held == Held::Bytes))
}

/// The position of an archive, and that of a source in it.
type Address = (usize, usize);

struct Case {
    file: SourceFile,
    /// As it is stored, and decompressed. The second is known only where it may count.
    digests: [Option<Digest>; 2],
    /// The records that may be its own.
    records: Vec<Address>,
    held: Held,
    found_at: Option<Address>,
    reason: Option<String>,
}

impl Case {
    /// Keeps the best of what its records show.
    fn conclude(&mut self, held: Held, address: Address, reason: Option<String>) {
        if held > self.held {
            (self.held, self.found_at, self.reason) = (held, Some(address), reason);
        }
    }

    /// Only its table was compared, so the rest must be known to be the same, and be kept.
    fn doubt_of_workbook(&self, source: &SourceRecord) -> Option<String> {
        let doubt = match source.settings.get(OTHER_CELLS)? {
            _ if self.digests[0].map(hex::encode).as_ref() != Some(&source.sha256) => {
                "it is not the file that was added, and its titles and notes may differ"
            }
            cells if cells.ends_with('…') => "it has more cells outside its table than are kept",
            _ => return None,
        };
        Some(format!("{doubt}; if its table is enough, say --values"))
    }

    fn report(self, archives: &Archives, accepts_values: bool) -> CheckedFile {
        let archive = self.found_at.map(|(archive, _)| &archives.opened[archive]);
        let source = archive
            .zip(self.found_at)
            .map(|(it, at)| &it.description.header.provenance.sources[at.1]);
        let reason = match self.held {
            Held::Absent => Some("no archive records a file of its name or its content".to_owned()),
            Held::Values if source.is_some_and(is_text_source) && !accepts_values => {
                Some("its spelling is not kept; if its values are enough, say --values".to_owned())
            }
            Held::Values if !accepts_values => source.and_then(|it| self.doubt_of_workbook(it)),
            _ => self.reason,
        };
        CheckedFile {
            path: self.file.name().to_owned(),
            held: self.held,
            ok: reason.is_none(),
            archive: archive.map(|archive| archive.object.name.clone()),
            reason,
        }
    }
}

struct Checker<'a> {
    ctx: &'a SessionContext,
    archives: &'a Archives,
    options: &'a SourceOptions,
    by_content: HashMap<&'a str, Vec<Address>>,
    by_name: HashMap<&'a str, Vec<Address>>,
}

impl<'a> Checker<'a> {
    fn new(ctx: &'a SessionContext, archives: &'a Archives, options: &'a SourceOptions) -> Self {
        let (mut by_content, mut by_name) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (archive, opened) in archives.opened.iter().enumerate() {
            for (source, record) in opened.description.header.provenance.sources.iter().enumerate()
            {
                by_content.entry(record.sha256.as_str()).or_default().push((archive, source));
                by_name.entry(bare(&record.name)).or_default().push((archive, source));
            }
        }
        Self { ctx, archives, options, by_content, by_name }
    }

    fn record(&self, (archive, source): Address) -> &'a SourceRecord {
        &self.archives.opened[archive].description.header.provenance.sources[source]
    }

    /// The rows of a source that are spelt, if it has a recipe.
    fn spelt_rows(&self, (archive, source): Address) -> Option<u64> {
        self.archives.opened[archive].description.originals.sources.get(&source).map(|it| it.1)
    }

    /// Those with its content, or else with its name. Under other keys, the same bytes are other rows.
    fn records_of(&self, file: &SourceFile, digests: &[Option<Digest>]) -> Vec<Address> {
        let keys = keys_in(file.file_name());
        let has_its_keys = |address: &Address| {
            let record = self.record(*address);
            let (own, setting) = (keys_in(&record.name), |name| record.settings.get(name));
            let took_none = setting("folder_keys").is_some_and(|it| it == "false")
                || setting("input_format").is_none_or(|it| it == "lines");
            own == keys || keys.is_empty() || own.is_empty() && took_none
        };
        let twins =
            digests.iter().flatten().filter_map(|it| self.by_content.get(&*hex::encode(it)));
        let twins = Vec::from_iter(twins.flatten().copied().filter(has_its_keys));
        let namesakes = self.by_name.get(bare(file.file_name())).into_iter().flatten().copied();
        if twins.is_empty() { namesakes.filter(has_its_keys).collect() } else { twins }
    }

    /// Each file of a zip must be held, unless the zip itself is.
    async fn contents_of(&self, file: SourceFile, scratch: &Scratch) -> Result<Vec<SourceFile>> {
        let (own, scratch) = (file.clone(), scratch.clone());
        let open = move || Ok((own.fingerprint()?.1, own.into_contents(&scratch)));
        Ok(match blocking(open).await? {
            (digest, _) if self.by_content.contains_key(&*hex::encode(digest)) => vec![file],
            (_, Err(error)) if error.kind() == ErrorKind::InvalidInput => vec![file],
            (_, contents) => contents?,
        })
    }

    async fn open_case(&self, file: &SourceFile) -> Result<Case> {
        let (file, own) = (file.clone(), file.clone());
        // What does not decompress can still have been stored as it is.
        let hash = move || {
            Ok([Some(own.fingerprint()?.1), own.unpacked_fingerprint().ok().map(|it| it.1)])
        };
        let digests = blocking(hash).await?;
        let records = self.records_of(&file, &digests);
        Ok(Case { file, digests, records, held: Held::Absent, found_at: None, reason: None })
    }

    /// Reads no archive twice, however many of the files it holds.
    async fn compare_bytes(&self, files: &[SourceFile]) -> Result<Vec<Case>> {
        let count = self.options.observer.counter(Stage::Scanning, None);
        let (mut cases, mut wanted) = (Vec::new(), BTreeMap::<usize, BTreeSet<usize>>::new());
        for file in files {
            let case = self.open_case(file).await?;
            let is_whole = |address: &&Address| {
                self.spelt_rows(**address) == Some(self.record(**address).rows)
            };
            for &(archive, source) in case.records.iter().filter(is_whole) {
                wanted.entry(archive).or_default().insert(source);
            }
            count(file.fingerprint()?.0 as usize);
            cases.push(case);
        }

        let digests = self.digests_of(wanted).await?;
        for case in &mut cases {
            for address in std::mem::take(&mut case.records) {
                match digests.get(&address) {
                    Some(Ok(digest)) if case.digests.contains(&Some(*digest)) => {
                        case.conclude(Held::Bytes, address, None);
                    }
                    Some(Ok(_)) => {
                        let reason = "the archive has other bytes under its name".to_owned();
                        case.conclude(Held::Differs, address, Some(reason));
                    }
                    Some(Err(error)) => {
                        case.conclude(Held::Differs, address, Some(error.to_string()))
                    }
                    None => case.records.push(address),
                }
            }
        }
        Ok(cases)
    }

    /// Of what the sources come out as. Damage spoils those that it keeps from being reached.
    async fn digests_of(
        &self,
        wanted: BTreeMap<usize, BTreeSet<usize>>,
    ) -> Result<HashMap<Address, Result<Digest>>> {
        let (environment, read) =
            (environment(&self.ctx.task_ctx())?, session_read(self.ctx, &self.options.read));
        let rows = |archive, source| self.record((archive, source)).rows;
        let total =
            wanted.iter().flat_map(|(&at, all)| all.iter().map(move |&it| rows(at, it))).sum();
        let (count, mut digests) =
            (self.options.observer.counter(Stage::Comparing, Some(total)), HashMap::new());
        let need = Need::of(wanted.keys().map(|&archive| &self.archives.opened[archive].object));
        for (archive, sources) in wanted {
            let mut unread = sources.iter();
            let read_all = async {
                self.archives.opened[archive].confirm().await?;
                let mut pieces =
                    extract(&environment, &self.archives.opened[archive], &sources, &read).await?;
                while let Some(piece) = pieces.try_next().await? {
                    if let Piece::End(extracted) = piece
                        && let Some(&source) = unread.next()
                    {
                        digests.insert((archive, source), Ok(extracted.sha256));
                        count(rows(archive, source) as usize);
                    }
                }
                Ok::<_, Error>(())
            };
            match read_all.await {
                Err(error) if error.is_fault_of_file() => {
                    digests.extend(unread.map(|&source| ((archive, source), Err(error.clone()))));
                }
                Err(error) => return Err(need.explain(error).await),
                Ok(()) => {}
            }
        }
        Ok(digests)
    }

    async fn compare_values(&self, case: &mut Case, scratch: &Scratch) -> Result<()> {
        let mut sheets = Vec::new();
        for address in std::mem::take(&mut case.records) {
            if case.held >= Held::Values {
                break;
            }
            let mut difference = self.difference(case, address, scratch).await;
            if let (Ok(None), Some(sheet)) =
                (&difference, self.record(address).settings.get("sheet"))
            {
                sheets.push(sheet.clone());
                difference = lacking_sheet(&case.file, &sheets, scratch).await;
                // A sheet that an earlier record lacked may be this one.
                case.held = Held::Absent;
            }
            match difference {
                Ok(None) => case.conclude(Held::Values, address, None),
                Ok(reason) => case.conclude(Held::Differs, address, reason),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Io | ErrorKind::OutOfMemory | ErrorKind::Cold
                    ) =>
                {
                    return Err(error);
                }
                Err(error) => case.conclude(Held::Differs, address, Some(error.to_string())),
            }
        }
        Ok(())
    }

    /// Where a source's rows are mixed with others, each of the file's must be among them.
    async fn difference(
        &self,
        case: &Case,
        address: Address,
        scratch: &Scratch,
    ) -> Result<Option<String>> {
        self.archives.opened[address.0].confirm().await?;
        let record = self.record(address);
        let file = case.file.clone().as_recorded(&record.name);
        let left = match record.settings.is_empty() {
            true if case.digests[0].map(hex::encode).as_ref() != Some(&record.sha256) => {
                return Ok(Some("another archive was added under its name".to_owned()));
            }
            true => {
                let mut own = Archives::default();
                own.add_file(self.ctx, file, &self.options.read, scratch).await?;
                Inputs::Archives(own)
            }
            false => Inputs::Files(vec![file]),
        };
        let right = Inputs::Archives(self.archives.part(address.0, record.held_at.clone()));
        let reader = Reader { ctx: self.ctx, options: self.options, scratch };
        let report = reader.compare((left, right), &DiffOptions::new()).await?;
        let has_more = record.held_at.is_some() && report.only_right > 0;
        Ok(match (report.only_left, report.columns_only_left.first()) {
            (_, Some(column)) => Some(format!("the archive lacks its column {column:?}")),
            (0, None) => has_more.then(|| "the archive has more rows under its name".to_owned()),
            (rows, None) => {
                Some(format!("the archive lacks {rows} of its {} rows", report.left_rows))
            }
        })
    }
}

/// Says which sheet of a workbook would be lost with it, if only these `sheets` are held.
async fn lacking_sheet(
    file: &SourceFile,
    sheets: &[String],
    scratch: &Scratch,
) -> Result<Option<String>> {
    let (file, sheets, scratch) = (file.clone(), sheets.to_vec(), scratch.clone());
    let others = blocking(move || {
        file.sheets_beside(&Vec::from_iter(sheets.iter().map(String::as_str)), &scratch)
    });
    Ok(others.await?.first().map(|sheet| format!("the archive lacks its sheet {sheet:?}")))
}

/// Without its folders, its sheet and a compressor's extension.
fn bare(name: &str) -> &str {
    unpacked(split_sheet(name).0.rsplit('/').next().unwrap_or(name))
}
