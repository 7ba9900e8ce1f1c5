//! The formulas that turn the auditor's conclusions into an upper limit, as `sample evaluate` does.

use rust_xlsxwriter::utility::column_number_to_name;
use tickmark_evidence::draw::Method;

use super::{Workpaper, tables::PRINTED};
use crate::sheets::{Cell, FIRST_ROW, Section};

/// Columns of the Sample sheet, counted from 0.
pub const CONCLUSION: u16 = PRINTED as u16 - 1;
const TICK_MARK: u16 = CONCLUSION - 1;
pub const CHOICES: [&str; 2] = ["No deviation", "Deviation"];
const OPEN: &str = "not concluded";

/// Each label, and the name by which formulas know its value.
pub const NAMES: [(&str, &str); 8] = [
    ("Confidence", "ConfidenceLevel"),
    ("Tolerable rate", "TolerableRate"),
    ("Items sampled", "ItemsSampled"),
    ("Without a tick mark", "Unticked"),
    ("Without a conclusion", "Unconcluded"),
    ("Deviations", "Deviations"),
    ("Upper limit, exact", "ExactLimit"),
    ("Upper limit, rounded up", "UpperLimit"),
];

fn formula(text: impl Into<String>, shown: impl ToString, is_percent: bool) -> Cell {
    Cell::Formula { text: text.into(), shown: shown.to_string(), is_percent }
}

impl Workpaper<'_> {
    pub(super) fn evaluation(&self) -> Section {
        let (size, objective, [fine, deviation]) = (self.size(), self.sample.objective, CHOICES);
        let [ticks, conclusions] = [TICK_MARK, CONCLUSION].map(|column| {
            format!("Sample!${0}${FIRST_ROW}:${0}${1}", column_number_to_name(column), FIRST_ROW + size - 1)
        });
        // Anything but these two answers leaves the item open, so a slip of the hand is never read as "fine".
        let counted =
            |answer: &str| format!("SUMPRODUCT(--(UPPER(TRIM({conclusions}))=\"{}\"))", answer.to_uppercase());
        let once_concluded = |text: &str| format!("=IF(Unconcluded>0,\"{OPEN}\",{text})");
        let uses = |method| self.parts.iter().any(|part| part.draw.method == method);

        let found = r#""With "&Deviations&IF(Deviations=1," deviation in "," deviations in ")&ItemsSampled&IF(ItemsSampled=1," item"," items")"#;
        let (exact, rounded, meaning) = if uses(Method::Failures) {
            let none = || Cell::from("none: the items were not drawn at random");
            (
                none(),
                none(),
                format!(r#"{found}&" that were not drawn at random, no rate follows for the population.""#),
            )
        } else {
            let exact = "IF(Deviations>=ItemsSampled,1,BETAINV(ConfidenceLevel,Deviations+1,ItemsSampled-Deviations))";
            let meaning = [
                found,
                r#"", you can be "&ROUND(ConfidenceLevel*100,6)&"% confident that the population's deviation rate is at most ""#,
                r#"FIXED(UpperLimit*100,1)&"%. That is ""#,
                r#"IF(ROUND(ExactLimit,10)>TolerableRate,"above",IF(UpperLimit>TolerableRate+1E-12,"within, before rounding up,","within"))"#,
                r#"" the tolerable "&ROUND(TolerableRate*100,6)&"%, so the sample ""#,
                r#"IF(ROUND(ExactLimit,10)>TolerableRate,"does not support","supports")&" relying on the control.""#,
            ];
            let limit = |text| formula(once_concluded(text), OPEN, true);
            (limit(exact), limit("ROUNDUP(ROUND(ExactLimit,10),3)"), meaning.join("&"))
        };
        let advice = format!("Not concluded: choose {fine} or {deviation} for every item on the Sample sheet.");
        let unticked = r#"IF(Unticked>0," Items without a tick mark: "&Unticked&".","")"#;
        let values = [
            Cell::Percent(objective.confidence),
            Cell::Percent(objective.tolerable),
            Cell::Count(size as u64),
            formula(format!("=ItemsSampled-SUMPRODUCT(--(TRIM({ticks})<>\"\"))"), size, false),
            formula(format!("=ItemsSampled-{}-{}", counted(fine), counted(deviation)), size, false),
            formula(once_concluded(&counted(deviation)), OPEN, false),
            exact,
            rounded,
        ];
        let mut facts: Vec<_> = NAMES.iter().map(|(label, _)| *label).zip(values).collect();
        facts.push((
            "Conclusion",
            formula(format!("=IF(Unconcluded>0,\"{advice}\",{meaning}&{unticked})"), &advice, false),
        ));
        let caveats = [
            (uses(Method::List), "The limit holds only if your own tool chose the items at random."),
            (self.parts.len() > 1, "The limit pools the periods. It holds if each was sampled at about the same rate."),
        ];
        let caveats = caveats.into_iter().filter(|(holds, _)| *holds && !uses(Method::Failures));
        facts.extend(caveats.map(|(_, caveat)| ("Caveat", caveat.into())));
        facts.extend([("Prepared by, date", Cell::Input), ("Reviewed by, date", Cell::Input)]);
        Section { heading: "Evaluation".into(), facts }
    }
}
