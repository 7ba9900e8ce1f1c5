//! Ten weeks of the demo's grants and trail, up to yesterday.

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use serde_json::json;
use tickmark_archive::{samples, trail};
use tickmark_emitter::{Emitter, Grant};
use tickmark_evidence::{
    ControlId, Digest, LogName, Time,
    access::{Access, Credential, CredentialKind, Role},
    action::Action,
    draw::{Draw, Method, Objective, Sample},
    period::Period,
    population::Freeze,
    time::{DAY, HOUR},
};

use super::company::{Calendar, EARNINGS, FX_FEED, PARITY, PAYMENTS, REVENUE, TRIPS, engage, grant, sign_in};
use crate::home::Home;

struct Past<'a> {
    home: &'a Home,
    calendar: &'a Calendar,
    /// By the clock of the past.
    emitter: Emitter,
    /// Each with its address.
    events: Vec<(Access, String)>,
}

impl Past<'_> {
    /// Moves to the morning of that day, or of the Friday before it.
    fn go_back(&self, days: i64) {
        let morning = Time::from_second((self.calendar.now.second() / DAY - days) * DAY + 9 * HOUR);
        let past_friday = (morning.date_in(&TimeZone::UTC).weekday().to_monday_one_offset() - 5).max(0);
        self.emitter.archive().clock.set(morning.plus(-i64::from(past_friday) * DAY + days * 97));
    }

    /// `{control}` and `{index}` in the route are filled in.
    fn get(&mut self, who: &Credential, route: &str, of: Option<(&str, Period)>, index: u64, status: u16) {
        self.emitter.archive().clock.set(self.emitter.now().plus(40 + self.events.len() as i64 * 37 % 200));
        let event = Access {
            at: self.emitter.now(),
            subject: who.subject.clone(),
            role: who.role,
            credential: who.id(),
            engagement: who.engagement.clone(),
            action: format!("GET {route}"),
            did: Some(Action::of(None, route).name().into()),
            control_id: of.and_then(|(control, _)| control.parse().ok()),
            period: of.map(|(_, period)| period),
            status,
            item: Digest::default(),
        };
        let address = route.replace("{control}", of.map_or("", |it| it.0)).replace("{index}", &index.to_string());
        self.events.push((event, address));
    }

    /// Opens a control's population, and then these runs.
    fn visit(&mut self, who: &Credential, of: (&str, Period), runs: impl IntoIterator<Item = u64>) {
        self.get(who, "/", None, 0, 200);
        self.get(who, "/controls/{control}/population", Some(of), 0, 200);
        self.get(who, "/api/v1/controls/{control}/population/proof", Some(of), 0, 200);
        for index in runs {
            self.get(who, "/controls/{control}/runs/{index}", Some(of), index, 200);
            self.get(who, "/api/v1/controls/{control}/runs/{index}/proof", Some(of), index, 200);
        }
    }

    /// Draws a sample from the log as it then was, works through it, and exports it.
    fn sample(&mut self, who: &Credential, (control, period): (&str, Period), seed: &str) -> Result<()> {
        let (archive, control_id, now) = (self.home.archive(), control.parse::<ControlId>()?, self.emitter.now());
        let name = LogName::Control(control_id.clone());
        let view = archive.signed(&name)?.context("the demo lacks a control")?;
        let pin = view.catalog.pins.iter().rfind(|(_, heads)| heads.is_some_and(|it| it.at <= now));
        let (pin, _) = pin.context("the demo lacks heads")?;
        let head = archive.pinned(&view.catalog, &name, *pin)?.context("the demo's heads lack a control")?;
        let population = archive.population(&view, &control_id, period, Freeze { head, catalog_size: pin + 1 })?;
        let draw = Draw::new(&population.population, Method::Random, seed, 8, Vec::new());
        let runs: Vec<_> = draw.select(&population.population)?.iter().flat_map(|it| it.runs.clone()).collect();
        let sample = Sample {
            control_id,
            draws: vec![draw],
            objective: Objective { confidence: 90.0, tolerable: 25.0, expected: 0.0 },
            size_basis: "The auditor's own".into(),
            drawn_by: who.subject.clone(),
            drawn_at: now,
            engagement: who.engagement.clone(),
            follows: None,
        };
        let mut writer = self.home.trail_writer(samples::LABEL);
        samples::keep(&mut writer, &view.catalog, samples::event(&sample, who.role, who.id()), &sample)?;
        self.visit(who, (control, period), runs);
        let bundle = format!("/api/v1/samples/{}/bundle", sample.id());
        self.get(who, "/api/v1/samples/{sample}/bundle", Some((control, period)), 0, 200);
        self.events.last_mut().into_iter().for_each(|(_, address)| address.clone_from(&bundle));
        Ok(())
    }
}

/// An engagement that has closed, one of whose people never came.
fn review(past: &mut Past) -> Result<()> {
    past.go_back(70);
    let month = Period::Month(past.calendar.first_day.year(), past.calendar.first_day.month());
    let lead = Grant {
        controls: vec![PAYMENTS.control.parse()?, FX_FEED.control.parse()?],
        period: Some(month),
        engagement: Some("Payments interim review".into()),
        ..grant("lena.novak@harlow-finch.example", Role::Auditor, 30 * DAY)
    };
    engage(&past.emitter, &lead, &["tom.eriksen@harlow-finch.example"], 21)?;
    let lead = sign_in(&past.emitter, lead)?;
    past.visit(&lead, (PAYMENTS.control, month), [1, 2]);
    past.go_back(66);
    past.sample(&lead, (PAYMENTS.control, month), "dice 2-6-6-1-3-5")?;
    past.go_back(63);
    past.sample(&lead, (FX_FEED.control, month), "dice 5-3-1-4-4-2")?;
    past.go_back(57);
    past.visit(&lead, (FX_FEED.control, month), [3, 4, 9]);
    past.get(&lead, "/controls/{control}/population", Some((REVENUE.control, month)), 0, 404);
    past.go_back(45);
    past.get(&lead, "/", None, 0, 401);
    Ok(())
}

pub fn seal(home: &Home, calendar: &Calendar) -> Result<()> {
    let mut past = Past { home, calendar, emitter: home.emitter(), events: Vec::new() };
    review(&mut past)?;

    let (personas, quarter) = (calendar.personas()?, calendar.audited);
    past.go_back(42);
    personas.iter().try_for_each(|it| engage(&past.emitter, &it.grant, &[], 120))?;
    let link = |at: usize| sign_in(&past.emitter, Grant { lifetime_seconds: 60 * DAY, ..personas[at].grant.clone() });
    let (associate, narrow, owner) = (link(0)?, link(1)?, link(2)?);
    let token = |grant| past.emitter.create_credential(CredentialKind::Token, grant);
    let (_, script) = token(grant("analytics@harlow-finch.example", Role::Auditor, 180 * DAY))?;
    token(grant("grc-connector@swiftride.example", Role::Committee, 14 * DAY))?;

    let controls = [EARNINGS.control, TRIPS.control, EARNINGS.control, PARITY.control, PAYMENTS.control];
    for (control, days) in controls.into_iter().cycle().zip([38, 36, 35, 31, 29, 28, 24, 22, 17, 15, 14, 10, 8, 3, 2]) {
        past.go_back(days);
        past.visit(&associate, (control, quarter), (1..=days as u64 * 5 % 7 + 2).map(|n| n * 3));
        if days % 7 == 0 {
            past.get(&associate, "/controls/{control}/population.csv", Some((control, quarter)), 0, 200);
            past.visit(&owner, (EARNINGS.control, quarter), [days as u64]);
        }
    }
    for days in [21, 18, 16] {
        past.go_back(days);
        past.visit(&narrow, (PARITY.control, quarter), 5..9);
    }
    past.get(&narrow, "/controls/{control}/population", Some((REVENUE.control, quarter)), 0, 404);
    past.get(&narrow, "/engagements", None, 0, 403);
    past.go_back(12);
    for control in [TRIPS.control, PAYMENTS.control] {
        past.get(&script, "/api/v1/controls/{control}/population", Some((control, quarter)), 0, 200);
    }

    let catalog = home.archive().catalog()?;
    past.events.sort_by_key(|(event, _)| event.at);
    let entry = |(event, address): (Access, String)| {
        trail::entry(&catalog, event.clone(), &json!({ "address": address }), event.at)
    };
    let entries = past.events.into_iter().map(entry).collect::<Result<_, _>>()?;
    Ok(home.trail_writer("portal").append(&catalog, calendar.now, entries)?)
}
