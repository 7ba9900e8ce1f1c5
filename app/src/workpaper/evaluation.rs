//! The formulas that turn the auditor's conclusions into an upper limit, as the portal's worksheet does.

use rust_xlsxwriter::utility::column_number_to_name;
use tickmark_evidence::draw::Method;

use super::{
    Part, Workpaper,
    tables::{PRINTED, SAMPLE},
};
use crate::sheets::{Cell, FIRST_ROW, Section};

/// Columns of the Sample sheet, counted from 0.
pub const CONCLUSION: u16 = PRINTED as u16 - 1;
const TICK_MARK: u16 = CONCLUSION - 1;
const PERIOD: u16 = SAMPLE.len() as u16 - 1;
pub const CHOICES: [&str; 2] = ["No deviation", "Deviation"];
const OPEN: &str = "not concluded";
const NO_LIMIT: &str = "none: the items were not drawn at random";

/// Each label, and the name by which formulas know its value.
pub const NAMES: [(&str, &str); 9] = [
    ("Confidence", "ConfidenceLevel"),
    ("Tolerable rate", "TolerableRate"),
    ("Items in the population", "AllItems"),
    ("Items sampled", "ItemsSampled"),
    ("Without a tick mark", "Unticked"),
    ("Without a conclusion", "Unconcluded"),
    ("Deviations", "Deviations"),
    ("Upper limit, exact", "ExactLimit"),
    ("Upper limit, rounded up", "UpperLimit"),
];

const FOUND: &str = r#""With "&Deviations&IF(Deviations=1," deviation in "," deviations in ")&ItemsSampled&IF(ItemsSampled=1," item"," items")"#;
const CONFIDENT: &str = r#"", you can be "&ROUND(ConfidenceLevel*100,6)&"% confident that the population's deviation rate is at most "&FIXED(UpperLimit*100,1)&"%.""#;
const IS_WITHIN: &str = "ROUND(ExactLimit,10)<=TolerableRate";
/// The fewest deviating items that would be intolerable.
const TOO_MANY: &str = "(INT(ROUND(AllItems*TolerableRate,8))+1)";

fn formula(text: &str, shown: impl ToString) -> Cell {
    Cell::Formula { text: format!("={text}"), shown: shown.to_string(), is_percent: false }
}

fn once_concluded(text: &str, is_percent: bool) -> Cell {
    Cell::Formula { text: format!("=IF(Unconcluded>0,\"{OPEN}\",{text})"), shown: OPEN.into(), is_percent }
}

/// The exact binomial limit; or, where every item is tested, the rate itself.
fn limit(deviations: &str, size: &str, all: &str) -> String {
    format!(
        "IF(OR({deviations}>={size},{size}={all}),{deviations}/{size},BETAINV(ConfidenceLevel,{deviations}+1,{size}-{deviations}))"
    )
}

/// `side` is a formula too.
fn reliance(side: &str, verb: &str) -> String {
    format!(
        r#"" That is "&{side}&" the tolerable "&ROUND(TolerableRate*100,6)&"%, so the sample {verb} relying on the control.""#
    )
}

impl Workpaper<'_> {
    fn column(&self, column: u16) -> String {
        format!("Sample!${0}${FIRST_ROW}:${0}${1}", column_number_to_name(column), FIRST_ROW + self.size() - 1)
    }

    /// Anything but the two answers leaves an item open, so a slip of the hand is never read as "no deviation".
    fn counted(&self, answer: &str, part: Option<&Part>) -> String {
        let within = part.map(|it| format!(",--({}=\"{}\")", self.column(PERIOD), it.draw.period)).unwrap_or_default();
        format!("SUMPRODUCT(--(UPPER(TRIM({}))=\"{}\"){within})", self.column(CONCLUSION), answer.to_uppercase())
    }

    fn uses(&self, method: Method) -> bool {
        self.parts.iter().any(|part| part.draw.method == method)
    }

    fn meaning(&self, is_census: bool) -> String {
        let within =
            reliance(r#"IF(UpperLimit>TolerableRate+1E-12,"within, before rounding up,","within")"#, "supports");
        let mut otherwise = reliance(r#""above""#, "does not support");
        if self.parts.len() == 1 && self.uses(Method::Random) && !is_census {
            // The chance of so few deviations from a population with too many. The function refuses a chance of 0 or 1.
            let chance = format!(
                "IF(Deviations>=MIN({TOO_MANY},ItemsSampled),1,IF(Deviations<ItemsSampled+{TOO_MANY}-AllItems,0,\
                 _xlfn.HYPGEOM.DIST(Deviations,ItemsSampled,{TOO_MANY},AllItems,TRUE)))"
            );
            let finite = reliance(r#""within""#, "supports");
            let finite = format!(
                r#"" Allowing for the population's size, at most "&({TOO_MANY}-1)&" of its "&AllItems&" items deviate."&{finite}"#
            );
            otherwise = format!("IF(ROUND({chance}+ConfidenceLevel,12)<=1,{finite},{otherwise})");
        }
        let rate = r#"", which are the whole population, the deviation rate is "&FIXED(UpperLimit*100,1)&"%.""#;
        format!("{FOUND}&{}&IF({IS_WITHIN},{within},{otherwise})", if is_census { rate } else { CONFIDENT })
    }

    pub(super) fn evaluation(&self) -> Section {
        let (size, objective, [fine, deviation]) = (self.size(), self.sample.objective, CHOICES);
        let all: usize = self.parts.iter().map(|part| part.population.items.len()).sum();
        let has_limit = !self.uses(Method::Failures) || size == all;
        let (exact, rounded, meaning) = if has_limit {
            let exact = once_concluded(&limit("Deviations", "ItemsSampled", "AllItems"), true);
            (exact, once_concluded("ROUNDUP(ROUND(ExactLimit,10),3)", true), self.meaning(size == all))
        } else {
            let meaning = format!(r#"{FOUND}&", not all drawn at random, no rate follows for the whole population.""#);
            (NO_LIMIT.into(), NO_LIMIT.into(), meaning)
        };
        let values = [
            Cell::Percent(objective.confidence),
            Cell::Percent(objective.tolerable),
            Cell::Count(all as u64),
            Cell::Count(size as u64),
            formula(&format!("ItemsSampled-SUMPRODUCT(--(TRIM({})<>\"\"))", self.column(TICK_MARK)), size),
            formula(&format!("ItemsSampled-{}-{}", self.counted(fine, None), self.counted(deviation, None)), size),
            once_concluded(&self.counted(deviation, None), false),
            exact,
            rounded,
        ];
        let mut facts: Vec<_> = NAMES.iter().map(|(label, _)| *label).zip(values).collect();
        let advice = format!("Not concluded: choose {fine} or {deviation} for every item on the Sample sheet.");
        let unticked = r#"IF(Unticked>0," Items without a tick mark: "&Unticked&".","")"#;
        facts.push(("Conclusion", formula(&format!("IF(Unconcluded>0,\"{advice}\",{meaning}&{unticked})"), &advice)));
        let is_stratified = self.uses(Method::ByMonth) || self.uses(Method::ByRuleVersion);
        let caveats = [
            (self.uses(Method::List), "The limit holds only if your own tool chose the items at random."),
            (is_stratified, "The limit treats the stratified sample as a simple random one."),
            (self.parts.len() > 1, "The limit pools the periods. It holds if each was sampled about equally densely."),
        ];
        let caveats = caveats.into_iter().filter(|(holds, _)| *holds && has_limit && size < all);
        facts.extend(caveats.map(|(_, caveat)| ("Caveat", caveat.into())));
        facts.extend([("Prepared by, date", Cell::Input), ("Reviewed by, date", Cell::Input)]);
        Section { heading: "Evaluation".into(), facts }
    }

    /// Nothing unless the sample was rolled forward.
    pub(super) fn evaluation_by_period(&self) -> impl Iterator<Item = Section> {
        self.parts.iter().filter(|_| self.parts.len() > 1).map(|part| {
            let deviations = self.counted(CHOICES[1], Some(part));
            let [size, all] = [part.items.len(), part.population.items.len()].map(|n| n.to_string());
            let limit = match part.draw.method {
                Method::Failures => NO_LIMIT.into(),
                _ => once_concluded(&limit(&deviations, &size, &all), true),
            };
            let facts = vec![("Its deviations", once_concluded(&deviations, false)), ("Its upper limit, exact", limit)];
            Section { heading: format!("Evaluation, {}", part.draw.period), facts }
        })
    }
}
