//! Attribute sampling: how many items to test, and what the deviations among them show. Rates are in percent.
//!
//! Only the four basic operations are used, so `public/verifier/limit.js` gets the very same numbers.

use crate::{Invalid, draw::Objective};

/// Far above any test of controls; it bounds the scan.
pub const MAX_PLANNED: u64 = 100_000;
/// Far above any population.
const MAX_EVALUATED: u64 = 1_000_000_000;
/// A probability that equals the risk meets it, however either was rounded.
const TIE: f64 = 1.0 + 1e-12;
/// Terms this far below the largest change no sum.
const NEGLIGIBLE: f64 = 1e-22;
/// The decimals of a rate that count.
const DECIMALS: usize = 24;

fn risk(confidence: f64) -> Result<f64, Invalid> {
    if !(50.0..=99.9999).contains(&confidence) {
        return Err(Invalid(format!(
            "the confidence is a percentage from 50 to 99.9999, not {confidence}; give one such as 90 or 95"
        )));
    }
    Ok(((100.0 - confidence) * 1e10).round() / 1e12 * TIE)
}

/// The ceiling of `n` × `percent` / 100, taken on the rate's decimal digits: in floating point, 7% of 100 is above 7.
fn share(percent: f64) -> impl Fn(u64) -> u64 {
    let text = percent.abs().to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let digits = format!("{whole}{fraction:0<DECIMALS$.DECIMALS$}").parse::<u128>().unwrap_or_default();
    let rate = digits + u128::from(fraction.len() > DECIMALS);
    move |n| (u128::from(n) * rate).div_ceil(100 * 10_u128.pow(DECIMALS as u32)) as u64
}

/// P(X ≤ k) for X in `least..=most`, where `step(x)` is P(x + 1) / P(x). Terms are weighed against the one at `mode`.
fn at_most(k: u64, (least, mode, most): (u64, u64, u64), step: impl Fn(f64) -> f64) -> f64 {
    let mode = mode.clamp(least, most);
    let (mut below, mut all) = (if mode <= k { 1.0 } else { 0.0 }, 1.0);
    let mut add = |x: u64, weight: f64| {
        below += if x <= k { weight } else { 0.0 };
        all += weight;
    };
    let (mut x, mut weight) = (mode, 1.0);
    while x > least && weight > NEGLIGIBLE {
        x -= 1;
        weight /= step(x as f64);
        add(x, weight);
    }
    (x, weight) = (mode, 1.0);
    while x < most && weight > NEGLIGIBLE {
        weight *= step(x as f64);
        x += 1;
        add(x, weight);
    }
    below / all
}

/// `odds` is p / (1 − p).
fn binomial(k: u64, n: u64, odds: f64) -> f64 {
    let mode = ((n + 1) as f64 * odds / (1.0 + odds)) as u64;
    at_most(k, (0, mode, n), |x| (n as f64 - x) / (x + 1.0) * odds)
}

/// `n` items of `all`, of which `bad` deviate.
fn hypergeometric(k: u64, n: u64, bad: u64, all: u64) -> f64 {
    let range = ((n + bad).saturating_sub(all), (n + 1) * (bad + 1) / (all + 2), n.min(bad));
    let (n, bad, all) = (n as f64, bad as f64, all as f64);
    at_most(k, range, |x| (bad - x) * (n - x) / ((x + 1.0) * (all - bad - n + x + 1.0)))
}

impl Default for Objective {
    fn default() -> Self {
        Self { confidence: 95.0, tolerable: 5.0, expected: 0.0 }
    }
}

impl Objective {
    pub fn check(self) -> Result<(), Invalid> {
        let Self { confidence, tolerable, expected } = self;
        risk(confidence)?;
        let why = match () {
            () if !(tolerable > 0.0 && tolerable < 100.0) => {
                format!("the tolerable rate is a percentage above 0 and below 100, not {tolerable}; give one such as 5")
            }
            () if expected.is_nan() || expected < 0.0 => {
                format!("the expected rate is a percentage of 0 or more, not {expected}; give one such as 0 or 1")
            }
            () if expected >= tolerable => format!(
                "no sample can show a rate below the tolerable {tolerable}% if you expect {expected}%; \
                 lower the expected rate or raise the tolerable rate"
            ),
            () => return Ok(()),
        };
        Err(Invalid(why))
    }

    /// The deviations that a sample of `size` is planned to allow.
    pub fn expected_deviations(self, size: u64) -> u64 {
        share(self.expected.clamp(0.0, 100.0))(size)
    }

    /// The first n up to `most` at which `chance(deviations allowed, n)` is within the risk.
    ///
    /// A larger n can fail again, as it allows one more deviation, so the scan goes upward. Among the sizes that allow
    /// the same number the chance falls, so the last of them speaks for all.
    fn scan(self, most: u64, chance: impl Fn(u64, u64) -> f64) -> Result<Option<u64>, Invalid> {
        self.check()?;
        let (risk, allowed) = (risk(self.confidence)?, share(self.expected));
        let mut first = 1;
        while first <= most {
            let k = allowed(first);
            let last = (first..most).find(|n| allowed(n + 1) > k).unwrap_or(most);
            if chance(k, last) <= risk {
                return Ok((first..=last).find(|n| chance(k, *n) <= risk));
            }
            first = last + 1;
        }
        Ok(None)
    }

    /// The smallest n with P(X ≤ ⌈n × expected⌉) ≤ 1 − confidence, where X is binomial at the tolerable rate.
    pub fn size(self) -> Result<u64, Invalid> {
        let odds = self.tolerable / (100.0 - self.tolerable);
        self.scan(MAX_PLANNED, |k, n| binomial(k, n, odds))?.ok_or_else(too_many)
    }

    /// The same for drawing without replacement from `population` items, of which ⌈population × tolerable⌉ deviate.
    /// It is the whole population where no part of it would do.
    pub fn finite_size(self, population: u64) -> Result<u64, Invalid> {
        self.check()?;
        if !(1..=MAX_EVALUATED).contains(&population) {
            return Err(Invalid(format!(
                "a population has 1 to {MAX_EVALUATED} items, not {population}; give its size"
            )));
        }
        let bad = share(self.tolerable)(population);
        let size = self.scan(population.min(MAX_PLANNED), |k, n| hypergeometric(k, n, bad, population))?;
        size.or((population <= MAX_PLANNED).then_some(population)).ok_or_else(too_many)
    }
}

fn too_many() -> Invalid {
    Invalid(format!(
        "that takes a sample of more than {MAX_PLANNED} items; \
         raise the tolerable rate, or lower the expected rate or the confidence"
    ))
}

/// The one-sided upper limit: the smallest multiple of 0.1% at which P(X ≤ deviations) ≤ 1 − confidence.
pub fn upper_limit(confidence: f64, size: u64, deviations: u64) -> Result<f64, Invalid> {
    let risk = risk(confidence)?;
    if !(1..=MAX_EVALUATED).contains(&size) {
        return Err(Invalid(format!(
            "a sample has 1 to {MAX_EVALUATED} items, not {size}; give the number you tested"
        )));
    }
    if deviations > size {
        return Err(Invalid(format!(
            "a sample of {size} cannot hold {deviations} deviations; count each item at most once, or correct the size"
        )));
    }
    let (mut too_low, mut enough) = (0_u32, 1000);
    while enough - too_low > 1 {
        let rate = (too_low + enough) / 2;
        if binomial(deviations, size, f64::from(rate) / f64::from(1000 - rate)) <= risk {
            enough = rate;
        } else {
            too_low = rate;
        }
    }
    Ok(f64::from(enough) / 10.0)
}

/// The most of `all` items that can deviate, at this risk, by the hypergeometric distribution.
fn finite_limit(risk: f64, size: u64, deviations: u64, all: u64) -> u64 {
    let (mut possible, mut ruled_out) = (0, all + 1);
    while ruled_out - possible > 1 {
        let bad = (possible + ruled_out) / 2;
        if hypergeometric(deviations, size, bad, all) <= risk { ruled_out = bad } else { possible = bad }
    }
    possible
}

/// Where a sample's size came from. It is evaluated by the same method.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    Binomial,
    Finite,
    /// It allows no deviation, and claims no confidence.
    Table,
    /// By the binomial, or by the population's size where only that is enough.
    Own,
}

impl Basis {
    pub const ALL: [Self; 4] = [Self::Binomial, Self::Finite, Self::Table, Self::Own];

    /// Sealed samples hold these words, so they never change.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Binomial => "The exact binomial",
            Self::Finite => "The finite-population size",
            Self::Table => "The table by frequency",
            Self::Own => "The auditor's own number",
        }
    }
}

impl std::str::FromStr for Basis {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let named = ["binomial", "finite", "table", "own"].into_iter().zip(Self::ALL).find(|(name, _)| *name == text);
        let refuse = || Invalid(format!("{text:?} is not a basis; use binomial, finite, table or own"));
        named.map(|(_, basis)| basis).ok_or_else(refuse)
    }
}

/// A tested sample. `public/workbench/worksheet-evaluation.js` has the same words for it.
#[derive(Clone, Copy)]
pub struct Tested {
    pub size: u64,
    pub deviations: u64,
    /// Without one, it is `Finite` if the population is given and `Binomial` if not.
    pub basis: Option<Basis>,
    pub population: Option<u64>,
}

pub struct Evaluation {
    pub meaning: String,
    /// Whether the sample supports relying on the control.
    pub is_met: bool,
}

impl Tested {
    /// What the deviations mean, and how that compares with the tolerable rate if there is one.
    pub fn evaluation(self, confidence: f64, tolerable: Option<f64>) -> Result<Evaluation, Invalid> {
        let Self { size, deviations, population, .. } = self;
        let (limit, risk) = (upper_limit(confidence, size, deviations)?, risk(confidence)?);
        tolerable.map(|tolerable| Objective { confidence, tolerable, expected: 0.0 }.check()).transpose()?;
        let basis = self.basis.unwrap_or(if population.is_some() { Basis::Finite } else { Basis::Binomial });
        let refusal = match population {
            None if basis == Basis::Finite => {
                Some("a finite-population size needs the population; give its size".into())
            }
            Some(all) if !(size..=MAX_EVALUATED).contains(&all) => {
                Some(format!("this sample's population has {size} to {MAX_EVALUATED} items, not {all}; give its size"))
            }
            _ => None,
        };
        refusal.map_or(Ok(()), |why| Err(Invalid(why)))?;

        let so_many = |n: u64, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
        let found = format!("{} in {}", so_many(deviations, "deviation"), so_many(size, "item"));
        let rate = |part: u64, all: u64| format!("{:.1}%", (1000 * part).div_ceil(all) as f64 / 10.0);
        let is_tolerable = |part: u64, all: u64| tolerable.is_some_and(|it| (100 * part) as f64 / all as f64 <= it);
        let concluded = |words: String, is_met| {
            let verb = if is_met { "supports" } else { "does not support" };
            Ok(Evaluation { meaning: format!("{words}, so the sample {verb} relying on the control."), is_met })
        };
        let confident = format!(
            "With {found}, you can be {confidence}% confident that the population's deviation rate is at most {limit:.1}%."
        );
        // The limit is rounded up, so a tolerable rate between two of its steps is compared without it.
        let is_within = tolerable.is_some_and(|it| binomial(deviations, size, it / (100.0 - it)) <= risk);
        let (meaning, is_within, aside) = match population.map(|all| (finite_limit(risk, size, deviations, all), all)) {
            Some((_, all)) if all == size => {
                let words =
                    format!("Every item of the population is tested: {found} is a rate of {}.", rate(deviations, all));
                (words, is_tolerable(deviations, all), "")
            }
            _ if basis == Basis::Table => {
                let met = if deviations == 0 { "met" } else { "not met" };
                let words = format!("With {found}, the table by frequency, which allows none, is {met}");
                return concluded(words, deviations == 0);
            }
            Some((most, all))
                if basis == Basis::Finite || basis == Basis::Own && !is_within && is_tolerable(most, all) =>
            {
                let finite = format!("at most {most} of its {all} items deviate ({})", rate(most, all));
                (format!("{confident} Allowing for the population's size, {finite}."), is_tolerable(most, all), "")
            }
            _ => {
                (confident, is_within, if is_within && Some(limit) > tolerable { ", before rounding up," } else { "" })
            }
        };
        let Some(tolerable) = tolerable else { return Ok(Evaluation { meaning, is_met: false }) };
        let side = if is_within { "within" } else { "above" };
        concluded(format!("{meaning} That is {side}{aside} the tolerable {tolerable}%"), is_within)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn objective(confidence: f64, tolerable: f64, expected: f64) -> Objective {
        Objective { confidence, tolerable, expected }
    }

    #[test]
    fn the_ceiling_is_exact() {
        assert_eq!(
            [share(7.0)(100), share(7.0)(101), share(0.0)(9), share(1e-300)(1), share(1.1)(1000)],
            [7, 8, 0, 1, 11]
        );
    }

    #[test]
    fn a_chance_equal_to_the_risk_meets_it() {
        assert_eq!(objective(75.0, 50.0, 0.0).size(), Ok(2));
        assert_eq!(objective(99.9, 90.0, 0.0).size(), Ok(3));
        assert_eq!(
            [upper_limit(90.0, 1, 0), upper_limit(99.0, 2, 0), upper_limit(95.0, 3, 3)],
            [90.0, 90.0, 100.0].map(Ok)
        );
        // One deviating item in 20 is missed by 19 with a chance of exactly 5%.
        assert_eq!(objective(95.0, 5.0, 0.0).finite_size(20), Ok(19));
    }

    #[test]
    fn extremes_end_with_an_answer_or_advice() {
        for (confidence, tolerable, expected) in [
            (95.0, 1e-300, 0.0),
            (95.0, 5.0, 4.9999),
            (f64::NAN, 5.0, 0.0),
            (95.0, f64::INFINITY, 0.0),
            (0.95, 5.0, 0.0),
        ] {
            assert!(objective(confidence, tolerable, expected).size().unwrap_err().0.contains("; "));
        }
        assert_eq!(upper_limit(95.0, MAX_EVALUATED, MAX_EVALUATED / 2), Ok(50.1));
        assert!(upper_limit(95.0, u64::MAX, 1).is_err() && objective(95.0, 5.0, 0.0).finite_size(u64::MAX).is_err());
        assert_eq!(objective(95.0, 5.0, 0.0).finite_size(MAX_EVALUATED), Ok(59));
        assert_eq!(objective(95.0, 5.0, 1.0).finite_size(4), Ok(4));
    }
}
