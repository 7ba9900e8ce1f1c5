//! The form that sizes and draws a sample.

use leptos::prelude::*;
use tickmark_evidence::{
    draw::{Method, Objective},
    population::Population,
};

use crate::{
    Address, SizeRow, count, number,
    parts::{link, notice, text},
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
        Method::Random => "Every item has the same chance, missed slots too.",
        Method::ByMonth => "Each month gets one item, then its share.",
        Method::ByRuleVersion => "Each version of the rules gets one item, then its share.",
        Method::Failures => "Failed, incomplete and missed items, and exceptions. No statistical conclusion follows.",
        Method::List => "From your firm's tool: item ids, or the times at which slots start.",
    }
}

impl DrawForm {
    fn value(&self, name: &str, or: impl ToString) -> String {
        Some(self.typed.get(name)).filter(|it| !it.is_empty()).map_or_else(|| or.to_string(), String::from)
    }

    fn choice(&self, name: &'static str, value: &'static str, words: [&'static str; 2], more: AnyView) -> AnyView {
        let (id, or) = (format!("{name}-{value}"), if name == "basis" { "binomial" } else { "random" });
        view! {
            <div class="choice">
                <input type="radio" id=id.clone() name=name value=value checked=self.value(name, or) == value/>
                <label for=id>{words[0]}<small>{words[1]}</small></label>
                {more}
            </div>
        }
        .into_any()
    }

    fn size(&self) -> AnyView {
        let Objective { confidence, tolerable, expected } = self.objective;
        let rate = |name: &'static str, label: &'static str, or: f64| {
            view! { <label>{label}<input name=name inputmode="decimal" value=self.value(name, or) readonly=self.follows.is_some()/></label> }
        };
        let figure = |name: &'static str, size: Option<u64>| {
            view! { <strong data-size=name>{size.map_or("–".into(), number)}</strong> }.into_any()
        };
        let (applies, (binomial, finite)) = (SizeRow::of(&self.population), self.sizes.clone().ok().unzip());
        let row = |row: SizeRow| {
            let label = format!("{}{}", row.name, if row == applies { " (this control)" } else { "" });
            view! { <label class=(row == applies).then_some("applies")>{label}<input name=row.field inputmode="numeric" value=self.value(row.field, row.size)/></label> }
        };
        let own = view! { <input name="size" inputmode="numeric" aria-label="Number of items" value=self.value("size", "")/> };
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
                    {self.sizes.as_ref().err().filter(|why| self.refusal.as_ref() != Some(why)).map(|why| view! { <p class="notice warn">{sentence(why)}</p> })}
                </div>
                <p class="muted unsized">"This method decides the size itself. The rates serve only the evaluation."</p>
                <div class="bases">
                    {self.choice("basis", "binomial", ["Exact binomial", "As in the published tables. It holds for a population of any size."], figure("size", binomial))}
                    {self.choice("basis", "finite", ["Finite-population size", "The same assurance, allowing for the size of this population."], figure("finite_size", finite))}
                    {self.choice("basis", "table", ["Table by frequency", "Common sizes for a year, which allow no deviation. Change them to your firm's."], ().into_any())}
                    <div class="fields by-frequency">{SizeRow::ALL.map(row).collect_view()}</div>
                    {self.choice("basis", "own", ["Your own number", "The evaluation says what it supports."], own.into_any())}
                </div>
            </fieldset>
        }
        .into_any()
    }

    fn selection(&self) -> AnyView {
        let method = |it: Method| self.choice("method", it.as_str(), [it.describe(), hint(it)], ().into_any());
        let zone = |(value, label): (&'static str, &'static str)| {
            view! { <option value=value selected=self.typed.get("list_zone") == value>{label}</option> }
        };
        let zones = [("", "Whichever fits"), ("utc", "UTC"), ("control", "The control's time zone")];
        let example = self.population.items.first().map(|item| item.id.clone());
        // Leptos does not escape a text area's content.
        let list = self.typed.get("list").replace('&', "&amp;").replace('<', "&lt;");
        view! {
            <fieldset class="panel">
                <legend>"Which"</legend>
                {Method::ALL.map(method).collect_view()}
                <div class="fields seeded">
                    <label>"Seed: any text, chosen now, that the company could not have guessed"
                        <input name="seed" autocomplete="off" value=self.value("seed", "")/>
                    </label>
                </div>
                <div class="fields listed">
                    <label>"Paste the list, one item on each line"<textarea name="list" rows="4" placeholder=example inner_html=list></textarea></label>
                    <label>"Or choose a file"<input type="file" name="file" accept=".csv,.tsv,.txt,.xlsx"/></label>
                    <label>"Its times are in"<select name="list_zone">{zones.map(zone).collect_view()}</select></label>
                </div>
            </fieldset>
        }
        .into_any()
    }

    pub(super) fn view(self) -> AnyView {
        let Population { control_id, period, freeze, sealed_by, provisional, items, .. } = &self.population;
        let frozen = |page: &str| {
            Address::of(format!("/controls/{control_id}/{page}")).with("period", period).with("freeze", freeze)
        };
        let action = frozen("samples").with("follows", self.follows.as_deref().unwrap_or_default());
        let rolls = self.follows.as_ref().map(|id| {
            let sample = link(format!("/samples/{id}"), format!("sample {id}"));
            let words = view! { "This draw is added to "{sample}", and one workpaper covers both. Give a new seed." };
            notice("info", "Rolling forward.", words.into_any())
        });
        let reused = self.is_seed_reused.then(|| {
            let words = view! {
                "The company could have learnt it, and so known which items it picks. Give a new one, or "
                <label><input type="checkbox" name="reuse" value=self.value("seed", "")/>" use it anyway"</label>"."
            };
            notice("warn", "Your team has used this seed before.", words.into_any())
        });
        view! {
            <form id="draw" method="post" enctype="multipart/form-data" action=action.href()
                data-items=items.len() data-fresh=self.typed.get("step").is_empty().to_string()>
                {rolls}
                {self.refusal.as_ref().map(|why| notice("bad", "Nothing was drawn.", text(sentence(why))))}
                {reused}
                <p>
                    "The population has "{link(frozen("population").href(), count(items.len() as u64, self.population.noun()))}
                    {format!(", frozen as sealed by {}.", utc(*sealed_by))}
                    {provisional.then_some(" It is provisional: the period and its grace had not ended then.")}
                </p>
                <div class="drawing">
                    {self.size()}
                    {self.selection()}
                    <div class="actions">
                        <button class="button" name="step" value="draw">"Draw the sample"</button>
                        <span class="muted">"Every draw is written to the trail, and listed here for your team."</span>
                    </div>
                </div>
            </form>
        }
        .into_any()
    }
}
