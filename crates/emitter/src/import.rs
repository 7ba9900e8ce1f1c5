//! Importing a registry: first the plan, which a dry run shows, and then its definitions.

use std::collections::{BTreeMap, BTreeSet};

use tickmark_engines::Execution;
use tickmark_evidence::{ControlId, definition::Definition, entry::Sealed, schedule::Schedule};
use tickmark_tables::registry::{self, Claim, Company, Options, Plan};

use crate::{EmitOptions, Emitter, Registry, Result, Why, records::complete};

impl Emitter {
    /// What importing the file would do, and which of the executions' checks each control would then claim.
    pub fn plan_import(&self, name: &str, bytes: &[u8], options: &Options, executions: &[Execution]) -> Result<Plan> {
        let catalog = self.vault.catalog()?;
        let registered = Registry::load(&self.vault, &[])?;
        let company = Company {
            quarter_start_month: catalog.settings().fiscal.start_month,
            holidays: catalog.settings().holidays.clone(),
            registered: registered.definitions().map(|it| (it.control_id.clone(), it.clone())).collect(),
            now: Some(self.now()),
        };
        let mut plan = registry::plan(name, bytes, options, &company)?;
        let mut after = company.registered;
        after.extend(plan.to_seal().map(|it| (it.control_id.clone(), it.clone())));
        let mut warnings = BTreeSet::new();
        plan.claims = self.claims(after, executions, &mut warnings)?;
        plan.remarks.warnings.extend(warnings);
        Ok(plan)
    }

    fn claims(
        &self,
        definitions: BTreeMap<ControlId, Definition>,
        executions: &[Execution],
        warnings: &mut BTreeSet<String>,
    ) -> Result<Vec<Claim>> {
        let (mut schedules, mut claims, now) = (Vec::new(), BTreeSet::new(), self.now());
        for (id, body) in definitions.into_iter().filter(|_| !executions.is_empty()) {
            schedules.push((id, Schedule::new(vec![Sealed { index: 0, sealed_at: now, body }])?));
        }
        let registry = Registry::of(schedules);
        for execution in executions.iter().map(|it| complete(it, &EmitOptions::default())) {
            for (control, checks) in registry.route(&execution, now, None, warnings) {
                let is_registered = registry.latest(&control).is_some();
                claims.extend(checks.into_iter().map(|(at, why)| Claim {
                    control_id: control.clone(),
                    source: execution.source.clone(),
                    check: execution.checks[at].name.clone(),
                    dataset: execution.checks[at].dataset_fqn().cloned().unwrap_or_default(),
                    why: match why {
                        Why::NothingMatched => "no control claims it",
                        Why::Metadata if !is_registered => "it names this control, which is unregistered",
                        Why::Metadata => "it names this control",
                        _ => "a match rule",
                    },
                }));
            }
        }
        Ok(claims.into_iter().collect())
    }

    /// A crash leaves some controls sealed; importing the file again seals the rest.
    pub fn import(&self, plan: &Plan) -> Result<()> {
        self.define_all(&Vec::from_iter(plan.to_seal()))
    }
}
