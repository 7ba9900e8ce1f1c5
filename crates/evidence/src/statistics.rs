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

/// What the upper limit means, and how it compares with the tolerable rate if there is one.
pub fn evaluation(confidence: f64, size: u64, deviations: u64, tolerable: Option<f64>) -> Result<String, Invalid> {
    let limit = upper_limit(confidence, size, deviations)?;
    let plural = |n: u64| if n == 1 { "" } else { "s" };
    let meaning = format!(
        "With {deviations} deviation{} in {size} item{}, you can be {confidence}% confident that the population's \
         deviation rate is at most {limit:.1}%.",
        plural(deviations),
        plural(size)
    );
    let Some(tolerable) = tolerable else { return Ok(meaning) };
    Objective { confidence, tolerable, expected: 0.0 }.check()?;
    // The limit is rounded up, so a tolerable rate between two of its steps is compared without it.
    let (side, verb) = match binomial(deviations, size, tolerable / (100.0 - tolerable)) <= risk(confidence)? {
        true if limit > tolerable => ("within, before rounding up,", "supports"),
        true => ("within", "supports"),
        false => ("above", "does not support"),
    };
    Ok(format!("{meaning} That is {side} the tolerable {tolerable}%, so the sample {verb} relying on the control."))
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
