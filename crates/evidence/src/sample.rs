//! A sample's life: who may see it, and how it is extended, has an item replaced, or is rolled forward.

use crate::{
    Invalid,
    access::{Access, Credential},
    draw::{Draw, Method, Replacement, Sample},
    population::Population,
};

/// Enough for any seed or reason, which are sealed for good.
const MAX_TEXT_CHARS: usize = 500;

/// In `size_basis`, these start the words of a roll-forward and of an extension.
const ROLLED: &str = ". For ";
const EXTENDED: &str = "; extended by ";

impl Access {
    /// Whether `other` is of the team of whoever made this access. No team spans two roles.
    pub fn is_of_team(&self, other: &Credential) -> bool {
        let domain = |subject: &str| Some(subject.rsplit_once('@')?.1.to_lowercase()).filter(|it| !it.is_empty());
        (self.role, &self.engagement) == (other.role, &other.engagement)
            && (self.engagement.is_some()
                || self.subject.eq_ignore_ascii_case(&other.subject)
                || domain(&self.subject).is_some_and(|ours| Some(ours) == domain(&other.subject)))
    }
}

impl Population {
    pub fn check_not_empty(&self) -> Result<(), Invalid> {
        let Self { control_id, period, items, .. } = self;
        let why = || format!("{control_id} has nothing due in {period}; choose a period in which it was in effect");
        if items.is_empty() { Err(Invalid(why())) } else { Ok(()) }
    }
}

impl Draw {
    /// Keeps only what `method` uses.
    pub fn new(population: &Population, method: Method, seed: &str, size: u64, list: Vec<String>) -> Self {
        let (seed, size) = if method.is_seeded() { (seed.into(), size) } else { (String::new(), 0) };
        let list = if method == Method::List { list } else { Vec::new() };
        Self { period: population.period, freeze: population.freeze, method, seed, size, list, replaced: Vec::new() }
    }

    pub fn extend(&mut self, by: u64) -> Result<(), Invalid> {
        if !self.method.is_seeded() {
            return Err(Invalid("only a random draw can be extended; make a new selection instead".into()));
        }
        if by == 0 {
            return Err(Invalid("an extension adds at least one item; say how many".into()));
        }
        self.size = self.size.saturating_add(by);
        Ok(())
    }

    pub fn replace(&mut self, item: &str, reason: &str) {
        self.replaced.push(Replacement { item: item.into(), reason: reason.trim().into() });
    }
}

impl Sample {
    pub fn note_extension(&mut self, by: u64) {
        self.size_basis += &format!("{EXTENDED}{by}");
    }

    /// `basis` says where the draw's size came from.
    pub fn roll_forward(&mut self, draw: Draw, basis: &str) {
        self.size_basis += &format!("{ROLLED}{}: {basis}", draw.period);
        self.draws.push(draw);
    }

    /// Whether it can be drawn from `populations`, one for each draw, and make one workpaper.
    pub fn check(&self, populations: &[Population]) -> Result<(), Invalid> {
        self.objective.check()?;
        if self.draws.is_empty() || self.draws.len() != populations.len() {
            return Err(Invalid("a sample has at least one draw, each with its population; draw it again".into()));
        }
        for (at, (draw, population)) in self.draws.iter().zip(populations).enumerate() {
            let mut texts = draw.replaced.iter().map(|it| &it.reason).chain([&draw.seed]);
            if texts.any(|text| text.chars().count() > MAX_TEXT_CHARS) {
                return Err(Invalid(format!("a seed or a reason has at most {MAX_TEXT_CHARS} characters; shorten it")));
            }
            for (earlier, its) in self.draws.iter().zip(populations).take(at) {
                let shared = its.window.shared_with(population.window);
                if shared.start < shared.end {
                    return Err(Invalid(format!(
                        "{} overlaps {}, which this sample covers already; choose the days that it does not cover",
                        draw.period, earlier.period
                    )));
                }
                if draw.method.is_seeded() && draw.seed == earlier.seed {
                    return Err(Invalid(format!(
                        "that seed was used for {}, so the company could have known which items it picks; give a new one",
                        earlier.period
                    )));
                }
            }
            draw.select(population)?;
        }
        Ok(())
    }
}

impl std::str::FromStr for Method {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::ALL.into_iter().find(|method| method.as_str() == text.replace('-', "_")).ok_or_else(|| {
            Invalid(format!("{text:?} is not a method; use random, by_month, by_rule_version, failures or list"))
        })
    }
}

impl Method {
    pub const ALL: [Self; 5] = [Self::Random, Self::ByMonth, Self::ByRuleVersion, Self::Failures, Self::List];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Random => "random",
            Self::ByMonth => "by_month",
            Self::ByRuleVersion => "by_rule_version",
            Self::Failures => "failures",
            Self::List => "list",
        }
    }
}
