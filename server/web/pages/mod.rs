//! The pages' handlers. Each gathers a typed page for `tickmark_app` to render.

pub mod changes;
pub mod controls;
pub mod engagements;
pub mod evidence;
pub mod existing;
pub mod follow_ups;
pub mod freeze;
pub mod health;
pub mod home;
pub mod lineage;
pub mod packs;
pub mod population;
pub mod report;
pub mod row_changes;
pub mod samples;
pub mod sign_in;
pub mod sign_on;
pub mod signing;
pub mod stamps;
pub mod trail;

use tickmark_app::{Address, Frame, Hit, Page, ProblemPage, SearchPage, TrustPage};
use tickmark_evidence::retention::LockMode;

use super::{Call, Caller, Portal, Problem, Reply, Result};

pub fn render(portal: &Portal, caller: Option<&Caller>, page: impl Page) -> Reply {
    Reply::html(frame(portal, caller).render(page))
}

fn frame(portal: &Portal, caller: Option<&Caller>) -> Frame {
    let catalog = portal.archive.catalog().ok();
    let is_governance = catalog.as_ref().is_some_and(|it| it.settings().retention.mode() == LockMode::Governance);
    // A stranger is not told whose portal this is.
    let catalog = catalog.filter(|_| caller.is_some() || portal.demo.is_some());
    Frame {
        damage: None,
        is_governance,
        company: catalog.as_ref().map(|catalog| catalog.settings().company.clone()),
        archive: catalog.map(|catalog| catalog.archive().into()),
        viewer: caller.map(|caller| caller.credential.clone()),
        can_switch: caller.and_then(Caller::person).is_some_and(|it| {
            portal.archive.grants().is_ok_and(|grants| it.capacities(&grants, portal.clock.now()).len() > 1)
        }),
        assets: super::assets::folder(),
        has_existing: portal.existing.is_some(),
        is_demo: portal.demo.is_some(),
    }
}

impl Call<'_> {
    pub fn render(&self, page: impl Page) -> Result<Reply> {
        Ok(Reply::html(Frame { damage: self.list_damage(), ..frame(self.portal, Some(self.caller)) }.render(page)))
    }

    /// This page's address, from which it makes links that change one parameter.
    pub fn address(&self) -> Address {
        Address { path: self.request.uri.path().into(), query: self.request.query.clone() }
    }
}

pub fn problem(portal: &Portal, caller: Option<&Caller>, problem: &Problem) -> Reply {
    problem.mark(render(portal, caller, ProblemPage { title: problem.title(), detail: problem.detail.clone() }))
}

pub fn trust(call: &Call) -> Result<Reply> {
    // People come here when the archive is in doubt, so the page needs no catalog.
    call.render(TrustPage { stamp: stamps::note(&call.portal.archive, None).ok().flatten() })
}

pub fn search(call: &Call) -> Result<Reply> {
    let (controls, found) = call.search()?;
    let mut page = SearchPage { address: call.address(), controls, hits: Vec::new(), next_cursor: None, refusal: None };
    let found = match found {
        Ok(found) => found,
        Err(problem) => {
            page.refusal = Some(problem.detail);
            return Ok(call.render(page)?.status(problem.status));
        }
    };
    let hit = |row: tickmark_archive::index::Row| Hit {
        evidence_id: row.evidence_id,
        control_id: row.control_id,
        time: row.timestamp_utc,
        name: row.check_name,
        dataset: row.dataset_fqn,
        column: row.column_name,
        result: row.result,
        severity: row.severity,
    };
    call.render(SearchPage { hits: found.items.into_iter().map(hit).collect(), next_cursor: found.next_cursor, ..page })
}
