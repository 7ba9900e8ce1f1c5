//! Runs of the built-in controls. They take the path of any other run; only the registry that admits them differs.

use jiff::{civil::Date, tz::TimeZone};
use serde_json::{Value, json};
use tickmark_archive::{Error, random};
use tickmark_evidence::{
    Invalid, LogName, Time,
    definition::{Definition, Frequency},
    health::BuiltIn,
};

use crate::{EmitOptions, Emitter, Registry, Result, SealedRun, Submission};

/// One check of the archive. Every auditor can read it, so it holds counts and kinds, and names no subject.
pub struct HealthRun {
    pub began: Time,
    /// In the plain form.
    pub checks: Vec<Value>,
    pub error: Option<&'static str>,
}

fn definition(control: BuiltIn, owner: &str, effective_from: Date) -> Result<Definition, Invalid> {
    Ok(Definition {
        control_id: control.id(),
        cde_id: "TICKMARK-ARCHIVE".parse()?,
        title: control.title().into(),
        owner: owner.into(),
        frequency: control.frequency(),
        time_zone: "UTC".into(),
        offset_minutes: 0,
        quarter_start_month: 1,
        exempt_dates: Vec::new(),
        effective_from,
        effective_to: None,
        grace_seconds: None,
        follow_up_days: None,
        follow_up_warnings: false,
        regulations: Vec::new(),
        match_rules: Vec::new(),
        requires: Vec::new(),
        keep_row_values: false,
        production_environments: Vec::new(),
        row_changes: None,
        due_business_days: None,
        holidays: Vec::new(),
        about: Default::default(),
    })
}

impl Emitter {
    /// Registers the control with its first run, from whose slot on a gap shows.
    pub fn seal_health(&self, control: BuiltIn, owner: &str, runs: &[HealthRun]) -> Result<Vec<SealedRun>> {
        let (id, now) = (control.id(), self.vault.clock.now());
        let today = runs.first().map_or(now, |run| run.began).date_in(&TimeZone::UTC);
        let first_day = if control.frequency() == Frequency::Monthly { today.first_of_month() } else { today };
        let log = LogName::Control(id.clone());
        let schedule = || self.vault.signed(&log)?.map_or_else(|| Ok(Default::default()), |it| it.log.schedule());
        self.define(&definition(control, owner, schedule()?.latest().map_or(first_day, |it| it.effective_from))?)?;
        let registry = Registry::of([(id.clone(), schedule()?)]);
        let options = EmitOptions { control: Some(id), ..EmitOptions::default() };
        let mut planned = Vec::new();
        for HealthRun { began, checks, error } in runs {
            let mut file = json!({
                "tickmark": 1, "engine": "tickmark", "engine_version": env!("CARGO_PKG_VERSION"), "checks": checks,
                "source": control.id().lower(), "run_id": random()?.short(), "started_at": began,
            });
            if let Some(error) = error {
                file["error"] = json!(error);
            }
            let output = tickmark_engines::read(file.to_string().as_bytes(), None)?;
            let submission = Submission { output: Some(&output), options: &options, attached: &[], sent_by: None };
            planned.extend(submission.plan(&registry, now)?.runs);
        }
        let sealed = self.seal(&planned.iter().collect::<Vec<_>>()).into_iter();
        let unsealed = |why| Error::Storage { key: control.id().lower(), cause: std::io::Error::other(why) };
        Ok(sealed.map(|run| run.map_err(unsealed)).collect::<Result<_, _>>()?)
    }
}
