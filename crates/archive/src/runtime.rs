//! The process's one async runtime, and a way to use it from blocking code.

use std::{
    io,
    sync::{LazyLock, mpsc},
};

use tokio::runtime::{Builder, Runtime};

/// Started at its first use: most commands on a folder never need it.
pub fn shared() -> io::Result<&'static Runtime> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().thread_name("network").enable_all().build());
    RUNTIME.as_ref().map_err(|cause| io::Error::other(cause.to_string()))
}

/// Runs `work` and waits for it. For any thread but the runtime's own workers, which it would keep from that work.
pub fn wait<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    shared()?.spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv().map_err(|_| io::Error::other("the request was broken off"))
}
