//! `controls list`.

use anyhow::Result;
use clap::Args;
use serde_json::json;
use tickmark_evidence::{ControlId, selection::Selection};

use crate::{Status, cli::Global, terminal};

#[derive(Args)]
pub struct List {
    /// Only the controls of this process
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// Only key controls or, with `no`, only non-key ones
    #[arg(long, value_name = "yes|no", num_args = 0..=1, default_missing_value = "yes")]
    key: Option<String>,
    /// Only those that cover this assertion
    #[arg(long, value_name = "NAME")]
    assertion: Option<String>,
    /// Only those of this nature, such as automated
    #[arg(long, value_name = "NAME")]
    nature: Option<String>,
    /// Only those with these words in a risk
    #[arg(long, value_name = "WORDS")]
    risk: Option<String>,
    /// Only those with these words in their description
    #[arg(long, value_name = "WORDS")]
    description: Option<String>,
    /// Group by process, key, assertion, nature or risk
    #[arg(long, value_name = "WHAT")]
    group_by: Option<String>,
}

impl List {
    fn given(&self, name: &str) -> Option<&str> {
        match name {
            "process" => self.process.as_deref(),
            "key" => self.key.as_deref(),
            "assertion" => self.assertion.as_deref(),
            "nature" => self.nature.as_deref(),
            "risk" => self.risk.as_deref(),
            "description" => self.description.as_deref(),
            "group_by" => self.group_by.as_deref(),
            _ => None,
        }
    }

    pub fn run(&self, global: &Global) -> Result<Status> {
        let selection = Selection::read(|name| self.given(name))?;
        let schedules = global.open()?.archive().schedules()?;
        let latest = |id: &ControlId| schedules[id].as_ref().ok().and_then(|it| it.latest());
        // A damaged one might have matched.
        let ids: Vec<_> =
            schedules.keys().filter(|id| schedules[*id].is_err() || selection.admits(latest(id))).collect();
        let groups = selection.group_by.map(|by| by.groups(ids.iter().map(|id| (latest(id), *id))));
        let describe = |id: &&ControlId| {
            let (definition, damage) = (latest(id), schedules[*id].as_ref().err());
            json!({ "control_id": id, "registered": definition.is_some(), "definition": definition, "damage": damage })
        };
        let mut report = json!({ "controls": Vec::from_iter(ids.iter().map(describe)) });
        if let Some(groups) = &groups {
            report["groups"] = groups.iter().map(|(name, ids)| json!({ "name": name, "controls": ids })).collect();
        }
        let row = |id: &&ControlId| match (latest(id), &schedules[*id]) {
            (Some(it), _) => [id.to_string(), it.cde_id.to_string(), it.cadence(), it.owner.clone(), it.title.clone()],
            (None, Ok(_)) => [id.as_str(), "", "", "", "(unregistered)"].map(String::from),
            (None, Err(why)) => [id.as_str(), "", "", "", &format!("DAMAGED: {why}")].map(String::from),
        };
        let table = |ids: &[&ControlId]| {
            terminal::table(["CONTROL", "CDE", "FREQUENCY", "OWNER", "TITLE"], ids.iter().map(row))
        };
        global.report(&report, || match &groups {
            None => table(&ids),
            Some(groups) => {
                for (name, ids) in groups {
                    say!("\n{} ({})", name.unwrap_or("Not stated"), ids.len());
                    table(ids);
                }
            }
        })?;
        Ok(if schedules.values().all(Result::is_ok) { Status::Done } else { Status::Findings })
    }
}
