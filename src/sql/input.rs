//! Opening a file of another format by path or URL, and reading it off the runtime's threads.

use datafusion::execution::runtime_env::RuntimeEnv;
use futures::StreamExt;
use permafrost_convert::{Input, InputOptions, InputTable};
use permafrost_core::Result;
use permafrost_core::internal::{Batches, ErrorExt, Location, Scratch, blocking};

/// Stands for standard input or output where a path is expected.
pub(crate) const STANDARD_STREAM: &str = "-";

/// Text is read twice, so a stream or an object is first copied to a temporary file.
pub(crate) async fn open_input(
    runtime: &RuntimeEnv,
    input: &str,
    options: InputOptions,
    scratch: Scratch,
    progress: impl FnMut(u64, u64) + Send + 'static,
) -> Result<Input> {
    let location = Location::parse_literal(input)?;
    let place = super::place(runtime, &location)?;
    let name = if input == STANDARD_STREAM { "standard input" } else { input }.to_owned();
    let copy = if input == STANDARD_STREAM {
        let scratch = scratch.clone();
        blocking(move || scratch.copy_of(&mut std::io::stdin())).await
    } else if input.contains("://") {
        super::stores::download(&location, &place, &scratch).await
    } else {
        return blocking(move || Input::open(name.as_ref(), &options, &scratch, progress)).await;
    };
    let copy = copy.map_err(|error| error.in_file(&name))?;
    blocking(move || Input::open_copy(copy, &name, &options, &scratch, progress)).await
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
