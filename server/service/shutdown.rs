//! Stopping: take no new connection, and answer the requests under way.

use std::{net::TcpListener, sync::Weak, time::Duration};

use axum::Router;
use tickmark_app::http::Portal;
use tickmark_archive::runtime;
use tokio::sync::oneshot;

/// Under the 30 s after which ECS and Kubernetes kill, so that the log says what happened.
const GRACE: Duration = Duration::from_secs(25);

/// Nothing is left to flush afterwards: each batch of the trail is stored with its checkpoint before its answers leave.
pub fn serve_until_stopped(listener: TcpListener, router: Router, portal: &Weak<Portal>) -> anyhow::Result<()> {
    listener.set_nonblocking(true)?;

    let (stopping, stopped) = oneshot::channel();
    let stop = async move {
        stop_signal().await;
        tracing::info!("stopping, once the requests under way are answered");
        let _ = stopping.send(());
    };
    let serving = async {
        axum::serve(tokio::net::TcpListener::from_std(listener)?, router).with_graceful_shutdown(stop).await?;
        // Work goes on for a caller who has left, and holds the portal until its event is in the trail.
        while portal.strong_count() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    };
    runtime::shared()?.block_on(async {
        tokio::select! {
            served = serving => served,
            () = async { let _ = stopped.await; tokio::time::sleep(GRACE).await } => Err(anyhow::anyhow!(
                "requests still open after {} s were broken off; sending them again seals nothing twice",
                GRACE.as_secs()
            )),
        }
    })
}

pub async fn stop_signal() {
    if let Ok(mut term) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = term.recv() => (), _ = tokio::signal::ctrl_c() => () };
    }
    let _ = tokio::signal::ctrl_c().await;
}
