//! The formulas that evaluate the auditor's conclusions. They take the steps of `public/portal/worksheet-evaluation.js`.

use rust_xlsxwriter::utility::column_number_to_name;
use tickmark_evidence::{draw::Method, statistics::Basis};

use super::{
    Part, Workpaper,
    tables::{PRINTED, SAMPLE},
};
use crate::{
    sheets::{Cell, FIRST_ROW, Section},
    text::count,
};

/// Columns of the Sample sheet, counted from 0.
pub const CONCLUSION: u16 = PRINTED as u16 - 1;
const TICK_MARK: u16 = CONCLUSION - 1;
const PERIOD: u16 = SAMPLE.len() as u16 - 1;
pub const CHOICES: [&str; 2] = ["No deviation", "Deviation"];
const OPEN: &str = "not concluded";
const NO_LIMIT: &str = "none: the items were not drawn at random";

/// Each label, and the name by which formulas know its value.
const NAMES: [(&str, &str); 9] = [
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

/// The same, for each period of a sample that was rolled forward.
const PERIOD_NAMES: [(&str, &str); 2] = [("Its deviations", "Deviations_"), ("Its result", "Result_")];
/// Periods are pooled only if the densest has at most this many times the share of the sparsest.
const MAX_DENSITY_RATIO: f64 = 1.25;
const CONFIDENT: &str =
    r#"", you can be "&ROUND(ConfidenceLevel*100,6)&"% confident that the population's deviation rate is at most ""#;
const TOLERABLE: &str = r#"" the tolerable "&ROUND(TolerableRate*100,6)&"%""#;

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

/// Two formulas: what some deviations show, without a full stop; and whether that is enough, if it can be.
struct Finding {
    words: String,
    is_met: Option<String>,
}

impl Finding {
    /// `self` where `condition` holds.
    fn or(self, condition: &str, other: Self) -> Self {
        let is_met = self.is_met.zip(other.is_met).map(|(one, other)| format!("IF({condition},{one},{other})"));
        Self { words: format!("IF({condition},{},{})", self.words, other.words), is_met }
    }

    fn conclusion(&self) -> String {
        let reliance = |is_met| {
            format!(r#"", so the sample "&IF({is_met},"supports","does not support")&" relying on the control.""#)
        };
        format!("{}&{}", self.words, self.is_met.as_ref().map_or(r#"".""#.into(), reliance))
    }
}

/// `size` tested items of `all`, with the name of the cell that counts their deviations.
struct Tally {
    deviations: String,
    size: usize,
    all: usize,
}

impl Tally {
    fn limit(&self) -> String {
        limit(&self.deviations, &self.size.to_string(), &self.all.to_string())
    }

    fn rounded(&self) -> String {
        format!("ROUNDUP(ROUND({},10),3)", self.limit())
    }

    fn found(&self) -> String {
        let (d, items) = (&self.deviations, count(self.size as u64, "item"));
        format!(r#""With "&{d}&IF({d}=1," deviation"," deviations")&" in {items}""#)
    }

    /// By the binomial; or by the rate itself, where every item is tested.
    fn rate(&self) -> Finding {
        let (rounded, is_met) = (self.rounded(), format!("ROUND({},10)<=ROUND(TolerableRate,10)", self.limit()));
        let claim = if self.size == self.all {
            r#"", which are the whole population, the deviation rate is ""#
        } else {
            CONFIDENT
        };
        let side =
            format!(r#"IF({is_met},IF({rounded}>TolerableRate+1E-12,"within, before rounding up,","within"),"above")"#);
        let words = format!(r#"{}&{claim}&FIXED({rounded}*100,1)&"%. That is "&{side}&{TOLERABLE}"#, self.found());
        Finding { words, is_met: Some(is_met) }
    }

    fn finite(&self) -> Finding {
        let Self { deviations: d, size, all } = self;
        let most = format!("INT(ROUND({all}*TolerableRate,8))");
        // The chance of so few deviations from a population with one too many. The function refuses a chance of 0 or 1.
        let chance = format!(
            "IF({d}>=MIN({most}+1,{size}),1,IF({d}<{size}+{most}+1-{all},0,_xlfn.HYPGEOM.DIST({d},{size},{most}+1,{all},TRUE)))"
        );
        let is_met = format!("ROUND({chance}+ConfidenceLevel,12)<=1");
        let bound = format!(
            r#"IF({is_met},"at most "&{most}&" of its {all} items deviate. That is within","more than "&{most}&" of its {all} items may deviate. That is above")"#
        );
        let (found, rounded) = (self.found(), self.rounded());
        let words = format!(
            r#"{found}&{CONFIDENT}&FIXED({rounded}*100,1)&"%. Allowing for the population's size, "&{bound}&{TOLERABLE}"#
        );
        Finding { words, is_met: Some(is_met) }
    }

    fn by(&self, basis: Basis) -> Finding {
        match basis {
            Basis::Binomial => self.rate(),
            Basis::Finite => self.finite(),
            Basis::Own => {
                let (rate, finite) = (self.rate(), self.finite());
                let [by_rate, by_size] = [&rate, &finite].map(|it| it.is_met.clone().unwrap_or_default());
                let words = finite.or(&format!("AND(NOT({by_rate}),{by_size})"), rate).words;
                Finding { words, is_met: Some(format!("OR({by_rate},{by_size})")) }
            }
            Basis::Table => {
                let is_met = format!("{}=0", self.deviations);
                let table =
                    format!(r#"", the table by frequency, which allows none, is "&IF({is_met},"met","not met")"#);
                Finding { words: format!("{}&{table}", self.found()), is_met: Some(is_met) }
            }
        }
    }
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

    fn uses_table(&self) -> bool {
        (0..self.parts.len()).any(|at| self.sample.basis(at) == Basis::Table && !self.parts[at].is_census())
    }

    /// What the draw at this place shows, by the method that sized it.
    fn finding(&self, at: usize, deviations: String) -> Finding {
        let (part, basis) = (&self.parts[at], self.sample.basis(at));
        let tally = Tally { deviations, size: part.items.len(), all: part.population.items.len() };
        let none = |why: &str| Finding { words: format!(r#"{}&", {why}""#, tally.found()), is_met: None };
        match part.draw.method {
            _ if part.is_census() => tally.rate(),
            Method::Failures => none("chosen because they did not pass, no statistical conclusion follows"),
            Method::List => none(
                "no statistical conclusion follows unless your tool drew them at random from this whole population",
            ),
            _ if basis == Basis::Table && self.sample.is_extended() => {
                tally.by(basis).or(&format!("{}=0", tally.deviations), tally.by(basis.once_extended()))
            }
            _ => tally.by(basis),
        }
    }

    fn can_pool(&self) -> bool {
        let shares = || self.parts.iter().map(|it| it.items.len() as f64 / it.population.items.len() as f64);
        !self.uses_table() && shares().fold(0.0, f64::max) <= MAX_DENSITY_RATIO * shares().fold(1.0, f64::min)
    }

    /// What all the draws show together.
    fn overall(&self, all: usize) -> Finding {
        let tally = Tally { deviations: "Deviations".into(), size: self.size(), all };
        let none = |why: &str| Finding { words: format!(r#"{}&", {why}""#, tally.found()), is_met: None };
        let said = |words: &str, is_met: &str| Finding { words: format!("\"{words}\""), is_met: Some(is_met.into()) };
        match () {
            () if !self.damage.is_empty() => none(
                "no conclusion follows: evidence that is not authentic puts the archive in doubt whatever the rate",
            ),
            () if !self.expired.is_empty() => {
                none("no conclusion follows: evidence that has expired cannot be checked")
            }
            () if self.parts.len() == 1 => self.finding(0, tally.deviations),
            () if tally.size == all => tally.rate(),
            () if self.parts.iter().any(|it| !it.draw.method.is_seeded() && !it.is_census()) => {
                none("not all drawn at random, no statistical conclusion follows")
            }
            () => {
                let each: Vec<_> = (1..=self.parts.len()).map(|nth| format!("Result_{nth}=\"enough\"")).collect();
                let otherwise = match self.can_pool() {
                    true => tally.rate(),
                    false => said("The periods cannot be pooled, and not each is enough by itself", "FALSE"),
                };
                said("Each period is enough by itself", "TRUE").or(&format!("AND({})", each.join(",")), otherwise)
            }
        }
    }

    pub(super) fn names(&self) -> Vec<(&'static str, String)> {
        let periods = (1..=self.parts.len()).filter(|_| self.parts.len() > 1);
        let by_period = periods.flat_map(|nth| PERIOD_NAMES.map(|(label, name)| (label, format!("{name}{nth}"))));
        NAMES.into_iter().map(|(label, name)| (label, name.into())).chain(by_period).collect()
    }

    pub(super) fn evaluation(&self) -> Section {
        let (size, objective, [fine, deviation]) = (self.size(), self.sample.objective, CHOICES);
        let all: usize = self.parts.iter().map(|part| part.population.items.len()).sum();
        let has_limit = !self.uses(Method::Failures) || size == all;
        let (exact, rounded) = if has_limit {
            let exact = once_concluded(&limit("Deviations", "ItemsSampled", "AllItems"), true);
            (exact, once_concluded("ROUNDUP(ROUND(ExactLimit,10),3)", true))
        } else {
            (NO_LIMIT.into(), NO_LIMIT.into())
        };
        let meaning = self.overall(all).conclusion();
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
            (
                self.uses_table(),
                "A size from the table rests on your firm's judgement, and claims no statistical confidence.",
            ),
            (self.parts.len() > 1, "The limit pools the periods. It holds if each was sampled about equally densely."),
        ];
        let caveats = caveats.into_iter().filter(|(holds, _)| *holds && has_limit && size < all);
        facts.extend(caveats.map(|(_, caveat)| ("Caveat", caveat.into())));
        facts.extend([("Prepared by, date", Cell::Input), ("Reviewed by, date", Cell::Input)]);
        Section { heading: "Evaluation".into(), facts }
    }

    /// Nothing unless the sample was rolled forward.
    pub(super) fn evaluation_by_period(&self) -> impl Iterator<Item = Section> {
        self.parts.iter().enumerate().filter(|_| self.parts.len() > 1).map(|(at, part)| {
            let [(counted, name), (result, _)] = PERIOD_NAMES;
            let deviations = format!("{name}{}", at + 1);
            let [size, all] = [part.items.len(), part.population.items.len()].map(|n| n.to_string());
            let limit = match part.draw.method {
                Method::Failures if !part.is_census() => NO_LIMIT.into(),
                _ => once_concluded(&limit(&deviations, &size, &all), true),
            };
            let is_met =
                self.finding(at, deviations).is_met.filter(|_| self.damage.is_empty() && self.expired.is_empty());
            let is_enough = |is_met| once_concluded(&format!(r#"IF({is_met},"enough","not enough by itself")"#), false);
            let facts = vec![
                (counted, once_concluded(&self.counted(CHOICES[1], Some(part)), false)),
                ("Its upper limit, exact", limit),
                (result, is_met.map_or("none".into(), is_enough)),
            ];
            Section { heading: format!("Evaluation, {}", part.draw.period), facts }
        })
    }
}
