//! The form that sizes and draws a sample.

use leptos::prelude::*;
use tickmark_evidence::{
    draw::{Method, Objective},
    population::Population,
};

use crate::{
    Address, SizeRow,
    components::{Notice, Tone},
    count, number,
    population::frozen,
    text::{sentence, utc},
};

pub struct DrawForm {
    pub population: Population,
    /// What she has typed so far.
    pub typed: Address,
    pub objective: Objective,
    /// The binomial and the finite-population size, or what to change.
    pub sizes: Result<(u64, u64), String>,
    /// The id of the sample that it rolls forward.
    pub follows: Option<String>,
    pub refusal: Option<String>,
    /// The typed seed is one that her team has used.
    pub is_seed_reused: bool,
}

fn hint(method: Method) -> &'static str {
    match method {
        Method::Random => "Every item has the same chance, missed occurrences too.",
        Method::ByMonth => "Each month gets one item, then its share.",
        Method::ByRuleVersion => "Each version of the rules gets one item, then its share.",
        Method::Failures => {
            "Failed, incomplete and missed items, and those with no result. No statistical conclusion follows."
        }
        Method::List => "From your firm's tool: the days or hours of occurrences, or the ids in the population's CSV.",
    }
}

impl DrawForm {
    fn value(&self, name: &str, or: impl ToString) -> String {
        Some(self.typed.get(name)).filter(|it| !it.is_empty()).map_or_else(|| or.to_string(), String::from)
    }
}

/// A radio button. Its children stand beside its label.
#[component]
fn Choice<'a>(
    name: &'static str,
    value: &'static str,
    chosen: &'a str,
    label: &'static str,
    hint: &'static str,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView + use<> {
    let id = format!("{name}-{value}");
    view! {
        <div class="choice">
            <input type="radio" id=id.clone() name=name value=value checked=chosen == value/>
            <label for=id>{label}<small>{hint}</small></label>
            {children.map(|children| children())}
        </div>
    }
}

#[component]
fn Size<'a>(form: &'a DrawForm) -> impl IntoView + use<> {
    let Objective { confidence, tolerable, expected } = form.objective;
    let rate = |name: &'static str, label: &'static str, or: f64| {
        view! { <label>{label}<input name=name inputmode="decimal" value=form.value(name, or) readonly=form.follows.is_some()/></label> }
    };
    let shown = |size: Option<u64>| size.map_or("–".into(), number);
    let (applies, (binomial, finite)) = (SizeRow::of(&form.population), form.sizes.clone().ok().unzip());
    let (basis, own) = (form.value("basis", "binomial"), form.value("size", ""));
    let row = |row: SizeRow| {
        let label = format!("{}{}", row.name, if row == applies { " (this control)" } else { "" });
        view! { <label class=(row == applies).then_some("applies")>{label}<input name=row.field inputmode="numeric" value=form.value(row.field, row.size)/></label> }
    };
    view! {
        <fieldset class="panel">
            <legend>"How many"</legend>
            <div class="fields">
                {rate("confidence", "Confidence, %", confidence)}
                {rate("tolerable", "Tolerable rate, %", tolerable)}
                {rate("expected", "Expected rate, %", expected)}
                <button class="button quiet" name="step" value="plan">"Update sizes"</button>
            </div>
            <div id="plan-advice" role="status">
                {form.sizes.as_ref().err().filter(|why| form.refusal.as_ref() != Some(why)).map(|why| view! { <p class="notice warn">{sentence(why)}</p> })}
            </div>
            <p class="muted unsized">"This method decides the size itself. The rates serve only the evaluation."</p>
            <div class="bases">
                <Choice name="basis" value="binomial" chosen=&basis label="Exact binomial" hint="As in the published tables. It holds for a population of any size.">
                    <strong data-size="size">{shown(binomial)}</strong>
                </Choice>
                <Choice name="basis" value="finite" chosen=&basis label="Finite-population size" hint="The same assurance, allowing for the size of this population.">
                    <strong data-size="finite_size">{shown(finite)}</strong>
                </Choice>
                <Choice name="basis" value="table" chosen=&basis label="Table by frequency" hint="Common sizes for a year, which allow no deviation. Change them to your firm's."/>
                <div class="fields by-frequency">{SizeRow::ALL.map(row).collect_view()}</div>
                <Choice name="basis" value="own" chosen=&basis label="Your own number" hint="The evaluation says what it supports.">
                    <input name="size" inputmode="numeric" aria-label="Number of items" value=own/>
                </Choice>
            </div>
        </fieldset>
    }
}

#[component]
fn Selection<'a>(form: &'a DrawForm) -> impl IntoView + use<> {
    let chosen = form.value("method", "random");
    let method = |it: Method| view! { <Choice name="method" value=it.as_str() chosen=&chosen label=it.describe() hint=hint(it)/> };
    let zone = |(value, label): (&'static str, &'static str)| {
        view! { <option value=value selected=form.typed.get("list_zone") == value>{label}</option> }
    };
    let zones = [("", "Whichever fits"), ("utc", "UTC"), ("control", "The control's time zone")];
    let example = form.population.items.first().map(|item| utc(item.start));
    // Leptos does not escape a text area's content.
    let list = form.typed.get("list").replace('&', "&amp;").replace('<', "&lt;");
    view! {
        <fieldset class="panel">
            <legend>"Which"</legend>
            {Method::ALL.map(method).collect_view()}
            <div class="fields seeded">
                <label>"Seed: any text, chosen now, that the company could not have guessed"
                    <input name="seed" autocomplete="off" value=form.value("seed", "")/>
                </label>
            </div>
            <div class="fields listed">
                <label>"Paste the list, one item on each line"<textarea name="list" rows="4" placeholder=example inner_html=list></textarea></label>
                <label>"Or choose a file"<input type="file" name="file" accept=".csv,.tsv,.txt,.xlsx"/></label>
                <label>"Its times are in"<select name="list_zone">{zones.map(zone).collect_view()}</select></label>
            </div>
        </fieldset>
    }
}

#[component]
pub fn Drawing<'a>(form: &'a DrawForm) -> impl IntoView + use<> {
    let population @ Population { sealed_by, provisional, items, .. } = &form.population;
    let action = frozen(population, "samples").with("follows", form.follows.as_deref().unwrap_or_default());
    let rolls = form.follows.as_ref().map(|id| {
        view! {
            <Notice tone=Tone::Info title="Rolling forward.">
                "This draw is added to "<a href=format!("/samples/{id}")>{format!("sample {id}")}</a>", and one workbook covers both. Give a new seed."
            </Notice>
        }
    });
    let refusal = |why| view! { <Notice tone=Tone::Bad title="Nothing was drawn.">{sentence(why)}</Notice> };
    let reused = form.is_seed_reused.then(|| {
        view! {
            <Notice tone=Tone::Warn title="Your team has used this seed before.">
                "The company could have learnt it, and so known which items it picks. Give a new one, or "
                <label><input type="checkbox" name="reuse" value=form.value("seed", "")/>" use it anyway"</label>"."
            </Notice>
        }
    });
    view! {
        <form id="draw" method="post" enctype="multipart/form-data" action=action.href()
            data-items=items.len() data-fresh=form.typed.get("step").is_empty().to_string()>
            // Enter presses a form's first button, which would be the one that updates the sizes.
            <button hidden name="step" value="draw"></button>
            {rolls}
            {form.refusal.as_deref().map(refusal)}
            {reused}
            <p>
                "The population has "<a href=frozen(population, "population").href()>{count(items.len() as u64, population.page_noun())}</a>
                {format!(", frozen as sealed by {}.", utc(*sealed_by))}
                {provisional.then_some(" It is provisional: the period and its grace had not ended then.")}
            </p>
            <div class="drawing">
                <Size form/>
                <Selection form/>
                <div class="actions">
                    <button class="button" name="step" value="draw">"Draw the sample"</button>
                    <span class="muted">"Every draw is written to the trail, and listed here for your team."</span>
                </div>
            </div>
        </form>
    }
}
