//! Waiting for I/O where DataFusion calls synchronously, as for a table function or a store.

use permafrost_format::{Error, ErrorExt, Result};
use tokio::runtime::{Builder, Handle, RuntimeFlavor};

pub(super) fn wait_for<T: Send>(future: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let runtime = Handle::try_current()
        .ok()
        .filter(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    // A runtime of one thread is the one being blocked here, so it cannot drive the future.
    let on_own_thread = |runtime: Option<Handle>| {
        std::thread::scope(|scope| {
            let thread = scope.spawn(|| match runtime {
                Some(runtime) => runtime.block_on(future),
                None => Builder::new_current_thread().enable_all().build()?.block_on(future),
            });
            thread.join().map_err(|_| Error::internal("a waiting thread failed"))?
        })
    };
    if runtime.is_some() {
        tokio::task::block_in_place(|| on_own_thread(runtime))
    } else {
        on_own_thread(None)
    }
}
