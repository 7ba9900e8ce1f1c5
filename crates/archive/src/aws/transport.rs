//! The SDK's HTTP client. It gives up on silence and not on length, so a transfer may take as long as it moves.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use aws_smithy_http_client::{
    Builder, Connector,
    proxy::ProxyConfig,
    tls::{Provider, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::{
    http::{HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn},
    orchestrator::HttpRequest,
    result::ConnectorError,
};
use aws_smithy_types::body::{Error, SdkBody};
use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::deadline::note_stall;

/// The seconds of silence after which an attempt is given up.
pub(crate) const SILENCE: u64 = 10;
/// Those after which it counts as stalled. Under the time allowed to connect.
const STALLED: u64 = 4;
/// Fewer bytes do not break a silence, or a trickle would hold a request for ever.
const PROGRESS: u64 = 1024;
/// An upload is handed on in pieces, as only their going shows its progress.
const PIECE: usize = 64 << 10;
/// The system's buffers hide that of the last bytes: up to so many, which get a second for each `HIDDEN_A_SECOND`.
const HIDDEN: u64 = 8 << 20;
const HIDDEN_A_SECOND: u64 = 512 << 10;
const CREDENTIALS: &str = "AWS's service for credentials";

pub fn client() -> SharedHttpClient {
    // As the SDK builds its default client, which alone reads the proxy variables.
    let proxied = Builder::new().build_with_connector_fn(|settings, components| {
        let mut builder = Connector::builder().tls_provider(Provider::Rustls(CryptoMode::Ring));
        builder.set_connector_settings(settings.cloned());
        builder.set_sleep_impl(components.and_then(|it| it.sleep_impl()));
        builder.proxy_config(ProxyConfig::from_env()).build()
    });
    let direct = Builder::new().build_http();
    http_client_fn(move |settings, components| {
        let [proxied, direct] = [&proxied, &direct].map(|client| client.http_connector(settings, components));
        SharedHttpConnector::new(Transport { proxied, direct })
    })
}

#[derive(Debug)]
struct Transport {
    proxied: SharedHttpConnector,
    /// For the credentials of a task or an instance, which no proxy can reach or should see.
    direct: SharedHttpConnector,
}

fn service_of(request: &HttpRequest) -> &'static str {
    let has = |header: &str, part: &str| request.headers().get(header).is_some_and(|it| it.contains(part));
    if has("x-amz-target", "TrentService.") {
        "KMS"
    } else if has("authorization", "/s3/") {
        "S3"
    } else {
        CREDENTIALS
    }
}

impl HttpConnector for Transport {
    fn call(&self, mut request: HttpRequest) -> HttpConnectorFuture {
        let service = service_of(&request);
        let is_local = service == CREDENTIALS && request.uri().starts_with("http://");
        let connector = if is_local { &self.direct } else { &self.proxied }.clone();
        HttpConnectorFuture::new(async move {
            let mut sending = Watch::new(service, true);
            if request.body().content_length().is_none_or(|length| length > PIECE as u64) {
                let upload = Upload { body: request.take_body(), rest: Bytes::new(), moved: sending.moved.clone() };
                *request.body_mut() = SdkBody::from_body_1_x(upload);
            }
            let mut answer = pin!(connector.call(request));
            let answer = poll_fn(|context| match answer.as_mut().poll(context) {
                Poll::Pending => sending.poll_silence(context).map(|why| Err(ConnectorError::timeout(why))),
                answer => answer,
            });
            let mut answer = answer.await?;
            let download = Download { body: answer.take_body(), watch: Watch::new(service, false) };
            *answer.body_mut() = SdkBody::from_body_1_x(download);
            Ok(answer)
        })
    }
}

/// Counts only seconds that were spent waiting: not those of a reader who paused, or of a Lambda that was frozen.
struct Watch {
    service: &'static str,
    is_upload: bool,
    seconds: Interval,
    moved: Arc<AtomicU64>,
    /// What had moved when the silence began, and its seconds.
    silence: (u64, u64),
}

impl Watch {
    fn new(service: &'static str, is_upload: bool) -> Self {
        let mut seconds = interval_at(Instant::now() + Duration::from_secs(1), Duration::from_secs(1));
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { service, is_upload, seconds, moved: Arc::default(), silence: (0, 0) }
    }

    fn poll_silence(&mut self, context: &mut Context) -> Poll<Error> {
        loop {
            ready!(self.seconds.poll_tick(context));
            let (moved, (before, seconds)) = (self.moved.load(Relaxed), self.silence);
            self.silence = if moved - before >= PROGRESS { (moved, 0) } else { (before, seconds + 1) };
            let (seconds, spare) =
                (self.silence.1, if self.is_upload { moved.min(HIDDEN) / HIDDEN_A_SECOND } else { 0 });
            if seconds >= STALLED + spare {
                note_stall(self.service, Duration::from_secs(seconds));
            }
            if seconds >= SILENCE + spare {
                return Poll::Ready(format!("it stalled for {seconds} s").into());
            }
        }
    }
}

type Polled = Poll<Option<Result<Frame<Bytes>, Error>>>;

struct Upload {
    body: SdkBody,
    rest: Bytes,
    moved: Arc<AtomicU64>,
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Polled {
        if self.rest.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(Ok(frame)) if frame.is_data() => self.rest = frame.into_data().unwrap_or_default(),
                other => return Poll::Ready(other),
            }
        }
        let length = self.rest.len().min(PIECE);
        self.moved.fetch_add(length as u64, Relaxed);
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn size_hint(&self) -> SizeHint {
        let left = self.body.content_length().map(|length| length + self.rest.len() as u64);
        left.map(SizeHint::with_exact).unwrap_or_default()
    }
}

struct Download {
    body: SdkBody,
    watch: Watch,
}

impl Body for Download {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Polled {
        let Poll::Ready(next) = Pin::new(&mut self.body).poll_frame(context) else {
            return self.watch.poll_silence(context).map(|why| Some(Err(why)));
        };
        let length = next.iter().flatten().find_map(Frame::data_ref).map_or(0, Bytes::len);
        self.watch.moved.fetch_add(length as u64, Relaxed);
        Poll::Ready(next)
    }

    fn size_hint(&self) -> SizeHint {
        Body::size_hint(&self.body)
    }
}
