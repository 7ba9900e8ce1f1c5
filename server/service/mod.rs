//! Wiring: the portal's routes, the emitter's own, the probes, and the work that goes on beside them.

mod desk;
mod emit;
mod metrics;
mod probes;
mod relay;
mod row_changes;
mod shutdown;

use std::{
    net::TcpListener,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use axum::{Extension, Router, middleware::from_fn_with_state};
pub use shutdown::stop_signal;
use tickmark_app::http::{CookieKey, Demo, Portal, Sessions, Settings, Writes};
use tickmark_archive::keys::{KeyFiles, Keyring, is_in_kms};
use tickmark_audit::Library;
use tickmark_emitter::Emitter;
use tickmark_evidence::Digest;
use tower_http::compression::{
    CompressionLayer, CompressionLevel,
    predicate::{DefaultPredicate, NotForContentType, Predicate},
};

use crate::{assets, commands::serve::Part, home::Home, provider::Provider, supervisor::Supervisor};

/// How often the emitter finishes a rotation, brings the index up to the logs, and seals heads that are due.
const UPKEEP: Duration = Duration::from_secs(300);

/// How often it looks, in memory, for a checkpoint that witnesses have not seen.
const WITNESS_LOOK: Duration = Duration::from_secs(2);

pub struct Server {
    pub router: Router,
    pub supervisor: Supervisor,
    /// `None` in a process that serves only the portal.
    emitter: Option<Arc<Emitter>>,
    metrics: Arc<metrics::Metrics>,
    portal: Weak<Portal>,
}

struct SessionKey(Arc<dyn Keyring>, String);

impl CookieKey for SessionKey {
    fn mac(&self, message: Digest) -> tickmark_audit::Result<Digest> {
        Ok(self.0.mac(&self.1, message)?)
    }

    fn is_mac(&self, message: Digest, mac: Digest) -> tickmark_audit::Result<bool> {
        Ok(self.0.verify_mac(&self.1, message, mac)?)
    }
}

fn sessions(home: &Home) -> Result<Sessions> {
    let id = &home.config.session_key;
    // Or every request with a cookie, a stranger's too, would cost a call to KMS.
    let keys = if is_in_kms(id) { Arc::new(KeyFiles::derived(&*home.keys, id)?) } else { home.keys.clone() };
    Ok(Sessions {
        key: Box::new(SessionKey(keys, id.clone())),
        longest: home.config.session_limit.0,
        idle: home.config.session_idle_limit.0,
        is_https: home.config.public_url.as_deref().is_some_and(|url| url.starts_with("https://")),
    })
}

fn settings(home: &Home, only: Option<Part>, demo: Option<Demo>) -> Result<Settings> {
    let config = &home.config;
    config.oidc.iter().try_for_each(Provider::check)?;
    ensure!(
        config.limits.address_header.iter().all(|name| name.parse::<axum::http::HeaderName>().is_ok()),
        "address_header in tickmark.toml is no header's name; write it like X-Forwarded-For"
    );
    let is_lost = only.is_some() && !config.oidc.is_empty() && config.public_url.is_none();
    ensure!(!is_lost, "with --only, single sign-on needs public_url in tickmark.toml");
    Ok(Settings {
        public_url: config.public_url.as_deref().map(|url| url.trim_end_matches('/').into()),
        providers: config.oidc.iter().map(|it| (it.name.clone(), it.issuer.clone())).collect(),
        second_approver: config.second_approver,
        limits: config.limits.clone(),
        assets: assets::folder(),
        verifier: assets::verify_html,
        demo,
    })
}

/// Sends each new checkpoint at once, and one that went unanswered again after [`UPKEEP`].
fn witness_round(emitter: Arc<Emitter>) -> impl FnMut() + Send {
    let (mut tried, mut failed_at) = (None, None::<Instant>);
    move || {
        let size = emitter.archive().known_catalog().ok().map(|it| it.head.size);
        if size != tried || failed_at.is_some_and(|at| at.elapsed() > UPKEEP) {
            (tried, failed_at) = (size, (!emitter.keep_witnessed()).then(Instant::now));
        }
    }
}

impl Server {
    pub fn new(home: &Home, only: Option<Part>, demo: Option<Demo>) -> Result<Self> {
        let (mut sources, sessions) = (home.sources(), sessions(home)?);
        // An emitter alone shows no evidence, and as a Lambda it starts often.
        if only == Some(Part::Emitter) {
            sources.archive.summary()?;
        } else {
            sources.existing = home.existing()?;
            sources.archive.catalog()?;
        }
        let (library, settings) = (Library::new(sources), settings(home, only, demo)?);
        let emitter = (only != Some(Part::Portal)).then(|| Arc::new(home.emitter()));
        let writes = match emitter.clone() {
            Some(emitter) => Writes::Here(Arc::new(desk::Desk { emitter, providers: home.config.oidc.clone() })),
            None => Writes::Relayed(relay::to(home.config.emitter_url.clone(), settings.limits.address_header.clone())),
        };

        let (supervisor, trail, indexer) = (Supervisor::default(), library.clone(), library.clone());
        supervisor.keep("trail", move || trail.write_trail());
        // A portal alone keeps only an index on its own disk: on Snowflake its role cannot write.
        if emitter.is_some() || home.index.file().is_some() {
            supervisor.keep("index", move || indexer.keep_index());
        }
        // The demo's terminal is for its links.
        let metrics = Arc::new(metrics::Metrics::new(library.clone(), supervisor.clone(), settings.demo.is_none()));

        let routes = [tickmark_app::routes(), assets::routes(), emit::routes(), metrics::routes()];
        let portal = Arc::new(Portal::new(library, writes, sessions, settings));
        let router = portal.router(routes.into_iter().flatten().collect(), |route| match only {
            None => true,
            Some(Part::Portal) => !route.takes_results,
            Some(Part::Emitter) => route.writes || route.is_probe,
        });
        let sealer = emitter.clone().map(|emitter| emit::Sealer { emitter, metrics: metrics.clone() });
        let router = sealer.into_iter().fold(router, |router, sealer| router.layer(Extension(sealer)));
        let router =
            router.layer(Extension(metrics.clone())).layer(from_fn_with_state(metrics.clone(), metrics::timed));
        Ok(Self { router, supervisor, emitter, metrics, portal: Arc::downgrade(&portal) })
    }

    /// Returns on Ctrl-C or SIGTERM, once the requests under way are answered.
    pub fn serve(self, listener: TcpListener) -> Result<()> {
        let Self { router, supervisor, emitter, metrics, portal } = self;
        if let Some(emitter) = emitter {
            supervisor.repeat("witnesses", Duration::ZERO, WITNESS_LOOK, witness_round(emitter.clone()));
            supervisor.repeat("upkeep", Duration::ZERO, UPKEEP, move || {
                if let Err(error) = emitter.keep_up() {
                    metrics.upkeep_failures.inc();
                    tracing::warn!("upkeep failed and will be tried again: {error}");
                }
            });
        }
        // A download keeps its announced length, by which a client can tell that it was cut.
        let pages = DefaultPredicate::new().and(NotForContentType::const_new("application/octet-stream"));
        let compression = CompressionLayer::new().quality(CompressionLevel::Fastest).compress_when(pages);
        shutdown::serve_until_stopped(listener, router.layer(compression), &portal)
    }
}
