//! Opening a file of another format by path or URL, and reading it off the runtime's threads.

use arrow::array::RecordBatch;
use datafusion::execution::runtime_env::RuntimeEnv;
use futures::StreamExt;
use permafrost_convert::{
    InputOptions, InputOptionsExt, InputTable, SourceFile, has_table_extension, is_named_as_log,
};
use permafrost_core::file::Batches;
use permafrost_core::store::{FolderKey, Location, Place, Scratch, blocking};
use permafrost_format::types::Precedent;
use permafrost_format::{Error, ErrorExt, ErrorKind, Result};

/// Stands for standard input or output where a path is expected.
pub(crate) const STANDARD_STREAM: &str = "-";

/// Whether `input` is a folder or a glob.
pub(crate) fn names_many(input: &str) -> bool {
    let is_many = |it: Location| (it.is_folder() || it.has_globs()) && !it.is_http();
    input != STANDARD_STREAM && Location::parse(input).is_ok_and(is_many)
}

/// The paths or URLs of the files that `input` names: itself, or those of a folder or a glob.
pub(crate) async fn expand(runtime: &RuntimeEnv, input: &str) -> Result<Vec<String>> {
    expand_unless(runtime, input, None).await
}

/// The same, with another rule for the names that are left out.
pub(crate) async fn expand_unless(
    runtime: &RuntimeEnv,
    input: &str,
    is_hidden: Option<fn(&str) -> bool>,
) -> Result<Vec<String>> {
    if !names_many(input) {
        return Ok(vec![input.to_owned()]);
    }
    let location = Location::parse(input)?;
    let store = super::place(runtime, &location)?.store;
    let files = match is_hidden {
        Some(is_hidden) => location.files_unless(&store, is_hidden).await?,
        None => location.files(&store).await?,
    };
    let spell = |file: Place| match input.contains("://") {
        true => Location::of_file(&file).url().into(),
        false => file.name,
    };
    Ok(files.into_iter().map(spell).collect())
}

/// A folder's `README.md` would be read as a table, or be left out in silence.
pub(crate) fn check_are_tables(
    input: &str,
    files: &[String],
    options: &InputOptions,
) -> Result<()> {
    let takes_any = options.names_a_format()
        || !Location::parse(input).is_ok_and(|it| it.is_folder() && !it.has_globs());
    let is_table = |file: &&String| {
        let name = file.rsplit(std::path::is_separator).next().unwrap_or_default();
        takes_any
            || has_table_extension(name)
            || is_named_as_log(name)
            || Location::has_archive_extension(name)
            || !name.contains('.')
    };
    match files.iter().find(|file| !is_table(file)) {
        _ if files.is_empty() => {
            Err(Error::new(ErrorKind::NotFound, "no file was found here").in_file(input))
        }
        Some(file) => {
            let message = "this may be no table; move it out, or name the tables with a glob such as '**/*.csv'";
            Err(Error::input(message).in_file(file))
        }
        None => Ok(()),
    }
}

/// Opens the file, or the files of the folder or the glob, that `input` names.
pub(crate) async fn open_files(
    runtime: &RuntimeEnv,
    input: &str,
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<Vec<SourceFile>> {
    let (paths, mut files) = (expand(runtime, input).await?, Vec::new());
    check_are_tables(input, &paths, options)?;
    for path in &paths {
        files.extend(
            inputs_in(open_file(runtime, path, options, scratch).await?, options, scratch).await?,
        );
    }
    Ok(files)
}

/// Opens one file, with the `key=value` folders that `input` spells.
pub(crate) async fn open_file(
    runtime: &RuntimeEnv,
    input: &str,
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<SourceFile> {
    let file = open_bytes(runtime, input, scratch).await?;
    let keys = folder_keys(runtime, input, options)?;
    Ok(if keys.is_empty() || file.is_archive(options)? { file } else { file.in_folders(keys) })
}

/// The `key=value` folders of one file that are to become its columns.
pub(crate) fn folder_keys(
    runtime: &RuntimeEnv,
    input: &str,
    options: &InputOptions,
) -> Result<Vec<FolderKey>> {
    let location = Location::parse_literal(input)?;
    Ok(match input.contains("://") {
        _ if !options.takes_folder_keys() || location.is_http() => Vec::new(),
        true => FolderKey::of_file(super::place(runtime, &location)?.path.as_ref()),
        false => FolderKey::of_file(input),
    })
}

/// The tables of a zip, and any other file itself.
pub(crate) async fn inputs_in(
    file: SourceFile,
    options: &InputOptions,
    scratch: &Scratch,
) -> Result<Vec<SourceFile>> {
    let (options, scratch) = (options.clone(), scratch.clone());
    blocking(move || file.into_inputs(&options, &scratch)).await
}

/// Text is read twice, so a stream or an object is first copied to a temporary file.
async fn open_bytes(runtime: &RuntimeEnv, input: &str, scratch: &Scratch) -> Result<SourceFile> {
    let location = Location::parse_literal(input)?;
    let place = super::place(runtime, &location)?;
    let name = if input == STANDARD_STREAM { "standard input" } else { input }.to_owned();
    let scratch = scratch.clone();
    let copy = if input == STANDARD_STREAM {
        blocking(move || scratch.copy_of(&mut std::io::stdin())).await
    } else if input.contains("://") {
        super::stores::download(&location, &place, &scratch).await
    } else {
        return blocking(move || SourceFile::open(name.as_ref(), &scratch)).await;
    };
    let copy = copy.map_err(|error| error.in_file(&name))?;
    blocking(move || SourceFile::of_copy(copy, &name)).await
}

/// Finds the types of `files`, which takes a pass over them.
pub(crate) async fn open_table(
    files: Vec<SourceFile>,
    options: &InputOptions,
    precedent: Option<Precedent>,
    scratch: &Scratch,
    progress: impl FnMut(u64, u64) + Send + 'static,
) -> Result<InputTable> {
    let (options, scratch) = (options.clone(), scratch.clone());
    blocking(move || InputTable::open(files, &options, precedent.as_ref(), &scratch, progress))
        .await
}

/// One thread reads it all: an allocator keeps spare memory for each thread that it has served.
pub(crate) fn read_on_one_thread(
    table: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
) -> Batches {
    let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
    let reading = blocking(move || {
        for batch in table {
            if sender.blocking_send(batch?).is_err() {
                break;
            }
        }
        Ok(())
    });
    let failure = futures::stream::once(reading).filter_map(async |end| end.err().map(Err));
    let batches = futures::stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
    batches.chain(failure).boxed()
}
