//! A route: its handler, who may call it, what the trail calls it, and what the OpenAPI document says of it.

use std::{num::NonZero, sync::Arc, thread};

use axum::{
    handler::Handler,
    http::Method,
    routing::{MethodRouter, any},
};
use tickmark_evidence::{
    access::Role::{self, Admin, Auditor, Committee, Owner},
    action::Action,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::openapi::About;

pub const PEOPLE: &[Role] = &[Auditor, Owner, Admin, Committee];
pub const OVERSEERS: &[Role] = &[Committee, Admin];

/// Far above any form that has no upload.
pub(super) const FORM_BYTES: usize = 64 << 10;
/// Enough to keep a core busy while others wait for the disk.
const TURNS_PER_CORE: usize = 3;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub writes: bool,
    /// Whether its body is an engine's output, and no form.
    pub takes_results: bool,
    /// A probe is answered however often it is asked, and by every process. Its handler gets no thread, and must not block.
    pub is_probe: bool,
    /// `None` if it is open to anyone.
    pub(super) roles: Option<&'static [Role]>,
    pub(super) action: Action,
    pub(super) body_limit: usize,
    pub(super) lane: Option<Lane>,
    pub(super) about: About,
    pub(super) handler: MethodRouter,
}

impl Route {
    /// No role may call it until [`Self::to`] or [`Self::open`] says who.
    pub fn get<T: 'static>(path: &'static str, handler: impl Handler<T, ()>) -> Self {
        Self {
            method: Method::GET,
            path,
            writes: false,
            takes_results: false,
            is_probe: false,
            roles: Some(&[]),
            action: Action::OpenedPage,
            body_limit: 0,
            lane: None,
            about: About::default(),
            handler: any(handler),
        }
    }

    pub fn post<T: 'static>(path: &'static str, handler: impl Handler<T, ()>) -> Self {
        Self { method: Method::POST, body_limit: FORM_BYTES, ..Self::get(path, handler) }
    }

    /// Who may call it, and what the trail then says that they did.
    pub fn to(self, roles: &'static [Role], action: Action) -> Self {
        Self { roles: Some(roles), action, ..self }
    }

    /// Its handler gets no scope, and only an answer that signs someone in is in the trail.
    pub fn open(self) -> Self {
        Self { roles: None, action: Action::SignedIn, ..self }
    }

    pub fn probe(self) -> Self {
        Self { is_probe: true, ..self.open() }
    }

    /// Its handler gets the desk. A portal that runs alone relays the request.
    pub fn writing(self) -> Self {
        Self { writes: true, ..self }
    }

    pub fn taking(self, body_limit: usize) -> Self {
        Self { body_limit, ..self }
    }

    pub fn taking_results(self, body_limit: usize) -> Self {
        Self { takes_results: true, ..self.taking(body_limit) }
    }

    pub(crate) fn in_lane(self, lane: Lane) -> Self {
        Self { lane: Some(lane), ..self }
    }
}

/// Searches and records take turns where they wait for no network. More at once than the cores can serve would each
/// hold a thread and its memory, and answer no sooner. They are apart, so that waiting for the index holds up no record.
#[derive(Clone, Copy)]
pub enum Lane {
    Records,
    Searches,
}

pub(super) struct Lanes(Option<[Arc<Semaphore>; 2]>);

impl Lanes {
    pub fn new(is_local: bool) -> Self {
        let turns = TURNS_PER_CORE * thread::available_parallelism().map_or(1, NonZero::get);
        Self(is_local.then(|| [(); 2].map(|()| Arc::new(Semaphore::new(turns)))))
    }

    /// `None`, at once, for a route that takes no turns.
    pub async fn turn(&self, route: &Route) -> Option<OwnedSemaphorePermit> {
        self.0.as_ref()?[route.lane? as usize].clone().acquire_owned().await.ok()
    }
}
