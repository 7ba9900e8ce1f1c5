//! The HTTP server: the portal, which reads, and the emitter's routes, which write.

mod altered;
mod api;
pub mod assets;
mod body;
mod caller;
mod drawing;
mod follow_ups;
mod gate;
mod indexing;
mod known;
mod lanes;
mod lineage;
mod locks;
mod lookup;
mod metrics;
mod packs;
mod pages;
mod population;
mod problem;
mod rate;
mod relay;
mod reply;
mod request;
mod routes;
mod samples;
mod scope;
mod session;
mod shutdown;
mod trail;
mod versions;

use std::{net::TcpListener, sync::Arc, time::Duration};

use caller::Caller;
pub use gate::router;
pub use problem::Problem;
use problem::Result;
pub use rate::Limits;
use reply::Reply;
use request::Request;
use scope::{Call, Control};
use session::Sessions;
use tickmark_archive::{Archive, Clock, trail::TrailWriter};
use tickmark_emitter::{Emitter, Grant};
use tickmark_evidence::access::{Credential, CredentialKind};

use crate::{commands::serve::Part, home::Home, provider::Provider};

/// How often the emitter finishes a rotation, brings the index up to the logs, and seals heads that are due.
const UPKEEP: Duration = Duration::from_secs(300);

pub struct Demo {
    pub personas: Vec<Persona>,
    /// What was tampered with: a sentence, and the page that shows it.
    pub tampered: Vec<(String, String)>,
}

pub struct Persona {
    pub name: String,
    pub blurb: String,
    pub grant: Grant,
}

/// All that a page can reach. Nothing here can write evidence.
pub struct Portal {
    archive: Archive,
    outlines: tickmark_archive::Outlines,
    known: known::KnownControls,
    suspects: altered::Suspects,
    index: scope::PortalIndex,
    indexer: indexing::Indexer,
    existing: Option<tickmark_archive::existing::Existing>,
    /// `None` on a folder.
    locks: Option<Arc<dyn tickmark_archive::retention::Locks>>,
    clock: Clock,
    sessions: Sessions,
    /// Writes the trail that holds the samples.
    draws: std::sync::Mutex<TrailWriter>,
    public_url: Option<String>,
    /// Each provider's name and issuer.
    issuers: Vec<(String, String)>,
    second_approver: bool,
    /// With each persona's credential.
    demo: Option<(Demo, Vec<Credential>)>,
}

/// What the routes that write can reach.
pub struct Desk {
    emitter: Emitter,
    providers: Vec<Provider>,
}

impl std::ops::Deref for Desk {
    type Target = Emitter;

    fn deref(&self) -> &Emitter {
        &self.emitter
    }
}

pub struct Server {
    portal: Portal,
    trail: trail::Trail,
    only: Option<Part>,
    /// `None` in a process that serves only the portal; it relays forms to `emitter_url`.
    desk: Option<Desk>,
    emitter_url: Option<String>,
    rates: rate::Rates,
    lanes: lanes::Lanes,
    room: Arc<body::Room>,
}

impl Server {
    pub fn new(home: &Home, only: Option<Part>, demo: Option<Demo>) -> anyhow::Result<Self> {
        let sign_in = |persona: &Persona| {
            let emitter = home.emitter();
            emitter.redeem(&emitter.create_credential(CredentialKind::Link, persona.grant.clone())?.0)
        };
        let credentials = demo.iter().flat_map(|demo| &demo.personas).map(sign_in).collect::<Result<_, _>>()?;
        let portal = Portal {
            archive: home.archive(),
            outlines: Default::default(),
            known: Default::default(),
            suspects: Default::default(),
            index: home.index.clone().into(),
            indexer: indexing::Indexer::start(home, only == Some(Part::Portal)),
            existing: home.existing()?,
            locks: home.bucket.clone().map(|bucket| bucket as _),
            clock: Clock::default(),
            sessions: Sessions::new(home)?,
            draws: home.trail_writer(tickmark_archive::samples::LABEL).into(),
            public_url: home.config.public_url.as_deref().map(|url| url.trim_end_matches('/').into()),
            issuers: home.config.oidc.iter().map(|it| (it.name.clone(), it.issuer.clone())).collect(),
            second_approver: home.config.second_approver,
            demo: demo.map(|demo| (demo, credentials)),
        };
        portal.archive.catalog()?;
        home.config.oidc.iter().try_for_each(Provider::check)?;
        let is_header = |name: &String| name.parse::<axum::http::HeaderName>().is_ok();
        anyhow::ensure!(
            home.config.limits.address_header.iter().all(is_header),
            "address_header in tickmark.toml is no header's name; write it like X-Forwarded-For"
        );
        let is_lost = only.is_some() && !portal.issuers.is_empty() && portal.public_url.is_none();
        anyhow::ensure!(!is_lost, "with --only, single sign-on needs public_url in tickmark.toml");
        let writer = home.trail_writer("portal");
        Ok(Self {
            portal,
            trail: trail::Trail::start(home.archive(), writer),
            only,
            desk: (only != Some(Part::Portal))
                .then(|| Desk { emitter: home.emitter(), providers: home.config.oidc.clone() }),
            emitter_url: home.config.emitter_url.clone(),
            lanes: lanes::Lanes::new(home),
            rates: rate::Rates::new(&home.config.limits),
            room: body::Room::new(home.config.limits.uploads_mib),
        })
    }

    /// Returns on Ctrl-C or SIGTERM, once the requests under way are answered.
    pub fn serve(self, listener: TcpListener) -> anyhow::Result<()> {
        let server = Arc::new(self);
        let upkeep = server.clone();
        std::thread::spawn(move || {
            while let Some(emitter) = &upkeep.desk {
                if let Err(error) = keep_up(emitter) {
                    metrics::UPKEEP_FAILURES.add(1);
                    tracing::warn!("upkeep failed and will be tried again: {error}");
                }
                std::thread::sleep(UPKEEP);
            }
        });
        shutdown::serve_until_stopped(listener, router(&server))
    }
}

pub fn keep_up(emitter: &Emitter) -> tickmark_archive::Result<()> {
    emitter.vault.finish_rotation()?;
    if let Err(error) = emitter.vault.catch_up(&*emitter.index) {
        tracing::warn!("not all that is sealed is searchable yet: {error}");
    }
    emitter.vault.seal_heads_if_due()
}

pub async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut term) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = term.recv() => (), _ = tokio::signal::ctrl_c() => () };
    }
    let _ = tokio::signal::ctrl_c().await;
}
