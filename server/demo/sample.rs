//! The draw that the demo's audit associate made earlier.

use anyhow::{Context, Result};
use tickmark_archive::{Clock, samples};
use tickmark_evidence::{
    ControlId, LogName,
    draw::{Draw, Method, Objective, Sample},
};

use super::company::{Calendar, EARNINGS};
use crate::home::Home;

const SEED: &str = "dice 4-1-6-2-5-3";

pub fn draw(home: &Home, calendar: &Calendar) -> Result<()> {
    let (archive, control_id) = (home.archive(), EARNINGS.control.parse::<ControlId>()?);
    let view = archive.signed(&LogName::Control(control_id.clone()))?.context("the demo lacks a control")?;
    let population = archive.population(&view, &control_id, calendar.audited, view.freeze())?.intact()?;
    let associate = calendar.personas()?.swap_remove(0).grant;
    let objective = Objective { confidence: 90.0, tolerable: 10.0, expected: 0.0 };
    let sample = Sample {
        control_id,
        draws: vec![Draw::new(&population, Method::Random, SEED, objective.size()?, Vec::new())],
        objective,
        size_basis: "The exact binomial".into(),
        drawn_by: associate.subject,
        drawn_at: Clock::default().now(),
        engagement: associate.engagement,
        follows: None,
    };
    sample.check(&[population])?;
    let mut writer = home.trail_writer(samples::LABEL);
    Ok(samples::keep(&mut writer, &view.catalog, samples::event(&sample, associate.role, "demo".into()), &sample)?)
}
