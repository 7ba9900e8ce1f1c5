//! Tickmark's portal. Each feature has a folder with its routes, its API and its components.
//!
//! It can name neither the archive nor the emitter: it reads through a [`http::Scope`], and writes through a
//! [`http::Desk`].

// The type of a page is as deep as its markup.
#![recursion_limit = "512"]

mod address;
mod changes;
mod components;
mod controls;
mod corrections;
pub mod engagements;
mod evidence;
mod existing;
mod export;
mod follow_ups;
mod health;
mod home;
pub mod http;
pub mod item;
mod lineage;
mod pack;
mod population;
mod registry;
pub mod report;
mod row_changes;
mod sample;
mod search;
pub mod sheets;
mod sign_in;
mod text;
mod trail;
mod trust;
mod workbench;

use address::Address;
pub use components::GOVERNANCE;
use components::{ControlHeading, Frame, Page, PeriodChoice, ProblemPage};
use follow_ups::{IncidentRow, incident::INCIDENTS_ON_A_PAGE};
use text::{count, number, plain_text, tally};
pub use text::{first_day, last_day};
use tickmark_audit::sizes::SizeRow;

/// Every route of the portal.
pub fn routes() -> Vec<http::Route> {
    let features = [
        changes::routes::routes(),
        controls::api::routes(),
        controls::routes::routes(),
        corrections::api::routes(),
        corrections::routes::routes(),
        engagements::routes::routes(),
        evidence::api::routes(),
        evidence::routes::routes(),
        existing::routes::routes(),
        export::routes::routes(),
        follow_ups::api::routes(),
        follow_ups::outage::routes::routes(),
        follow_ups::routes::routes(),
        health::routes::routes(),
        home::routes::routes(),
        lineage::routes::routes(),
        pack::routes::routes(),
        pack::signing_routes::routes(),
        population::routes::routes(),
        registry::routes::routes(),
        report::freeze::routes(),
        report::routes::routes(),
        row_changes::routes::routes(),
        sample::api::routes(),
        sample::routes::routes(),
        search::routes::routes(),
        sign_in::routes::routes(),
        sign_in::sign_on::routes(),
        trail::routes::routes(),
        trust::routes::routes(),
    ];
    features.into_iter().flatten().collect()
}
