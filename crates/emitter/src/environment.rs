//! Where a run ran, and whether it fills a slot. "Production" is settled here, at sealing, so verifiers need no registry for it.

use tickmark_engines::Execution;
use tickmark_evidence::{ControlId, Time, definition::Frequency, run::is_production};

use crate::{EmitOptions, PlannedRun, Registry};

const PRODUCTION: &str = "production";

/// The environment, and a sentence if the file and the sender disagree. A run is production only if both say so.
pub(crate) fn of(execution: &Execution, options: &EmitOptions) -> (Option<String>, Option<String>) {
    let (Some(own), Some(flag)) = (&execution.environment, &options.environment) else {
        let named = [&execution.environment, &options.environment, &execution.target].into_iter().flatten().next();
        return (named.cloned(), None);
    };
    let [own_is, flag_is] = [own, flag].map(|name| is_production(Some(name)));
    if own.eq_ignore_ascii_case(flag) || own_is && flag_is {
        return (Some(own.clone()), None);
    }
    let name = if flag_is { own } else { flag };
    let note = format!("The file names the environment {own:?} and --environment {flag:?}; {name:?} was taken.");
    (Some(name.clone()), Some(note))
}

impl Registry {
    /// The environment to seal for this control, and a sentence if the registry made it production.
    pub(crate) fn environment(
        &self,
        control: &ControlId,
        name: Option<&str>,
        time: Time,
    ) -> (Option<String>, Option<String>) {
        // The latest too, so that a run which filled no slot can be sent again once the registry is mended.
        let definitions = self.schedule(control).into_iter().flat_map(|it| [it.in_force(time), it.latest()]);
        let mut listed = definitions.flatten().flat_map(|it| &it.production_environments);
        match name.filter(|name| !is_production(Some(name)) && listed.any(|it| it.eq_ignore_ascii_case(name))) {
            Some(name) => {
                (Some(PRODUCTION.into()), Some(format!("It ran in {name:?}, which the registry names as production.")))
            }
            None => (name.map(String::from), None),
        }
    }

    /// Why a run fills no slot, and how to mend that. An unregistered control has a warning of its own.
    pub(crate) fn why_no_slot(&self, run: &PlannedRun) -> Option<String> {
        if let Some(name) = run.first().engine.environment.as_deref().filter(|name| !is_production(Some(name))) {
            return Some(format!(
                "the environment {name:?} is not production, so its runs fill no slot; if it is, list it under the \
                 control's production_environments in the registry, and emit again. For a target of dbt, \
                 --environment production does too"
            ));
        }
        let (control, time) = (&run.control, run.slot_time());
        let schedule = self.schedule(control).filter(|_| !control.is_built_in())?;
        let is_due =
            schedule.in_force(time)?.frequency == Frequency::PerEvent || schedule.slot_across(time.plus(1)).is_some();
        (!is_due).then(|| {
            format!(
                "{control} is not due at the time of a run, which so fills no slot; name its slot with --for, or check \
                 the registry's frequency, effective dates and exempt_dates"
            )
        })
    }
}
