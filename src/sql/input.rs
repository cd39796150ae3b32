//! Opening a file of another format by path or URL, and reading it off the runtime's threads.

use datafusion::execution::runtime_env::RuntimeEnv;
use futures::StreamExt;
use permafrost_convert::{InputOptions, InputTable, SourceFile};
use permafrost_core::file::Batches;
use permafrost_core::store::{Location, Scratch, blocking};
use permafrost_format::types::Precedent;
use permafrost_format::{ErrorExt, Result};

/// Stands for standard input or output where a path is expected.
pub(crate) const STANDARD_STREAM: &str = "-";

/// Text is read twice, so a stream or an object is first copied to a temporary file.
pub(crate) async fn open_file(
    runtime: &RuntimeEnv,
    input: &str,
    scratch: &Scratch,
) -> Result<SourceFile> {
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
pub(crate) fn read_on_one_thread(table: InputTable) -> Batches {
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
