//! Stopping: take no new connection, and answer the requests under way.

use std::{net::TcpListener, time::Duration};

use axum::Router;
use tokio::sync::oneshot;

/// Under the 30 s after which ECS and Kubernetes kill, so that the log says what happened.
const GRACE: Duration = Duration::from_secs(25);

/// Nothing is left to flush afterwards: each batch of the trail is stored with its checkpoint before its answers leave.
pub fn serve_until_stopped(listener: TcpListener, router: Router) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let (stopping, stopped) = oneshot::channel();
    let stop = async move {
        super::stop_signal().await;
        tracing::info!("stopping, once the requests under way are answered");
        let _ = stopping.send(());
    };
    let served = runtime.block_on(async {
        let serving = axum::serve(tokio::net::TcpListener::from_std(listener)?, router).with_graceful_shutdown(stop);
        tokio::select! {
            served = serving.into_future() => Ok(served?),
            () = async { let _ = stopped.await; tokio::time::sleep(GRACE).await } => Err(anyhow::anyhow!(
                "requests still open after {} s were broken off; sending them again seals nothing twice",
                GRACE.as_secs()
            )),
        }
    });
    // Work goes on for a caller who has left.
    runtime.shutdown_timeout(if served.is_ok() { GRACE } else { Duration::ZERO });
    served
}
