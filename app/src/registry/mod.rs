//! The admin's import of the company's control matrix.

pub mod routes;

use leptos::prelude::*;
use tickmark_tables::registry::{Claim, Plan, Planned, Status};

use crate::{
    Address,
    components::{Hidden, Input, Link, Notice, Page, Table, Tag, Tick, Title, Tone, Unbroken},
    count,
};

const PATH: &str = "/registry";
/// Each flag that a message may name, with its field here.
const FIELDS: [(&str, &str); 6] = [
    ("--time-zone", "“Time zone”"),
    ("--effective-from", "“First day”"),
    ("--map", "“Columns”"),
    ("--sheet", "“Sheet”"),
    (", or --owners with a file that has such a line for each", ""),
    ("--owner", "“Owners' addresses” a line like"),
];

pub enum Stage {
    Empty,
    Refused(String),
    Planned { plan: Plan, digest: String, is_overtaken: bool },
    Sealed(Plan),
}

pub struct ImportPage {
    /// The form as it was sent, with the file.
    pub typed: Address,
    pub stage: Stage,
}

fn lines<'a>(lines: impl IntoIterator<Item = &'a str>) -> AnyView {
    let item = |line: &str| {
        let line = FIELDS.iter().fold(line.to_owned(), |line, (flag, field)| line.replace(flag, field));
        view! { <li>{line}</li> }
    };
    view! { <ul>{lines.into_iter().map(item).collect_view()}</ul> }.into_any()
}

fn row(it: &Planned) -> AnyView {
    let definition = &it.definition;
    let days = definition.effective_to.map(|last| view! { <small><Unbroken text=format!("to {last}")/></small> });
    let changes = it.changes.iter().map(|change| view! { <small>{change.clone()}</small> }).collect_view();
    view! {
        <tr>
            <td><Unbroken text=it.control_id.to_string()/><small>{definition.title.clone()}</small></td>
            <td><Tag word=it.word()/>{changes}</td>
            <td>{definition.owner.clone()}</td>
            <td>{it.schedule()}<small>{definition.time_zone.clone()}</small></td>
            <td><Unbroken text=definition.effective_from.to_string()/>{days}</td>
        </tr>
    }
    .into_any()
}

fn claim(it: &Claim) -> AnyView {
    view! {
        <tr>
            <td><Unbroken text=it.control_id.to_string()/></td>
            <td>{it.check.clone()}<small>{it.source.clone()}</small></td>
            <td>{it.dataset.clone()}</td>
            <td>{it.why}</td>
        </tr>
    }
    .into_any()
}

fn changed(plan: &Plan) -> AnyView {
    let rows = plan.controls.iter().filter(|it| it.status != Status::Unchanged).map(row);
    view! {
        <Table label="Controls" header=&["Control", "Change", "Owner", "Frequency", "In effect from"] rows
            empty="The registry already says all that the file does."/>
    }
    .into_any()
}

fn dry_run(plan: &Plan) -> AnyView {
    let listed = |title: &'static str, all: &[String]| {
        let items = lines(all.iter().map(String::as_str));
        (!all.is_empty()).then(|| view! { <details open><summary>{title}</summary>{items}</details> })
    };
    let missing = (!plan.missing.is_empty()).then(|| {
        let ids = plan.missing.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let title = format!("The file lacks {}, still due:", count(plan.missing.len() as u64, "registered control"));
        view! { <Notice tone=Tone::Warn title>{format!("{ids}. To have them retired, tick the box below.")}</Notice> }
    });
    let claims = (!plan.claims.is_empty()).then(|| {
        view! {
            <h2>"Which checks each control would claim"</h2>
            <Table label="Checks" header=&["Control", "Check", "Dataset", "Why"] rows=plan.claims.iter().map(claim)/>
        }
    });
    view! {
        {missing}
        {changed(plan)}
        {claims}
        {listed("Warnings", &plan.remarks.warnings)}
        {listed("Passed over", &plan.remarks.passed_over)}
        {listed("Columns read", &plan.remarks.read_as)}
    }
    .into_any()
}

fn form(typed: &Address, digest: Option<&String>) -> AnyView {
    let area = |label: &'static str, name: &'static str, hint: &'static str| {
        view! { <label>{label}<textarea name=name rows="3" placeholder=hint>{typed.get(name).to_owned()}</textarea></label> }
    };
    let name = typed.get("name").to_owned();
    let label =
        if name.is_empty() { "The matrix: XLSX, CSV or YAML".into() } else { format!("A file in place of {name}") };
    let seal =
        digest.map(|it| view! { <button class="button" name="confirm" value=it.clone()>"Seal these changes"</button> });
    let class = if seal.is_some() { "button quiet" } else { "button" };
    view! {
        <form class="panel" method="post" enctype="multipart/form-data" action=PATH>
            <div class="fields"><label>{label}<input name="file" type="file" required=name.is_empty()/></label></div>
            <Hidden name="name" value=typed.get("name")/>
            <Hidden name="content" value=typed.get("content")/>
            <div class="fields">
                <Input typed label="Time zone, for rows without one" name="time_zone" hint="America/Chicago" optional=true/>
                <Input typed label="First day, for new rows without one" name="effective_from" kind="date" optional=true/>
                <Input typed label="Sheet (optional)" name="sheet" optional=true/>
            </div>
            <div class="fields">
                {area("Owners' addresses, one to a line (optional)", "owners", "Name=name@example.com")}
                {area("Columns with unusual names, one to a line (optional)", "map", "owner=Accountable")}
            </div>
            <div class="fields">
                <label>"An engine's results, to see who claims each check (optional)"<input name="results" type="file"/></label>
                <label>"With dbt's results, its manifest"<input name="manifest" type="file"/></label>
            </div>
            <fieldset class="ticks">
                <legend>"Controls that the file lacks"</legend>
                <Tick typed name="retire_missing" value="yes" label="Retire them: this is the whole registry"/>
            </fieldset>
            <div class="actions"><button class=class>"Show what would change"</button>{seal}</div>
        </form>
    }
    .into_any()
}

impl Page for ImportPage {
    const SECTION: &'static str = "Import";

    fn view(&self) -> AnyView {
        let body = match &self.stage {
            Stage::Empty => form(&self.typed, None),
            Stage::Refused(why) => {
                let faults = lines(why.lines());
                view! { <Notice tone=Tone::Warn title="The file was not imported.">{faults}</Notice>{form(&self.typed, None)} }.into_any()
            }
            Stage::Planned { plan, digest, is_overtaken } => {
                let title = match is_overtaken {
                    true => "This is not what you saw before, so nothing was sealed. It is now:",
                    false => "Nothing is sealed yet. The import would leave:",
                };
                let (summary, digest) = (format!("{}.", plan.summary()), plan.to_seal().next().map(|_| digest));
                view! { <Notice tone=Tone::Info title>{summary}</Notice>{dry_run(plan)}{form(&self.typed, digest)} }
                    .into_any()
            }
            Stage::Sealed(plan) => {
                let summary = format!("{}.", plan.summary());
                view! {
                    <Notice tone=Tone::Info title="Sealed:">{summary}</Notice>
                    {changed(plan)}
                    <p><Link href="/controls" words="See the controls"/></p>
                }
                .into_any()
            }
        };
        view! {
            <Title title="Import the control matrix" line="You see what would change before anything is sealed. A change governs only occurrences that start later."/>
            {body}
        }
        .into_any()
    }
}
