//! What was asked of a sample, from a form or from JSON.

use axum::{body::Bytes, extract::FromRequestParts, http::request::Parts};
use tickmark_audit::{
    Control,
    sample::{Selection, Size},
};
use tickmark_evidence::{
    draw::{Method, Objective, Sample},
    population::Population,
    statistics::Basis,
};
use tickmark_tables::list;
use utoipa::openapi::Type;

use crate::{
    SizeRow,
    http::{Fields, Member, Posted, Problem, Result, Scope, Visit, percent},
};

/// No other member of a JSON body is taken: a misspelt one must not quietly give way to a default.
pub const MEMBERS: &[Member] = &[
    ("period", Type::String, "To draw or roll forward, with a seed or a list"),
    (
        "freeze",
        Type::String,
        "From the population, asked for before you chose the seed. The log as it is now unless told",
    ),
    ("method", Type::String, "random, by_month, by_rule_version, failures or list"),
    ("seed", Type::String, "Any text, chosen after the freeze"),
    ("size", Type::Integer, "How many items"),
    ("basis", Type::String, "binomial, finite, table or own. Own if a size is given, else binomial"),
    ("confidence", Type::Number, "In percent"),
    ("tolerable", Type::Number, "In percent"),
    ("expected", Type::Number, "In percent"),
    ("list", Type::Array, "Items' ids, or the times at which slots start"),
    ("list_zone", Type::String, "Of listed times that do not say theirs: utc or control"),
    ("by", Type::Integer, "To extend: how many items to add"),
    ("draw", Type::Integer, "Which draw to extend, from 1: the last unless told"),
    ("item", Type::String, "To replace, with a reason"),
    ("reason", Type::String, "Why the item is replaced"),
];

/// The fields of the body, and then of the query.
pub struct Order {
    pub fields: Fields,
    file: Option<Bytes>,
}

impl<S: Sync> FromRequestParts<S> for Order {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let (visit, posted) =
            (Visit::from_request_parts(parts, state).await?, Posted::from_request_parts(parts, state).await?);
        let mut fields = if !posted.uploads.is_empty() {
            posted.texts(|it| it.file_name.is_some())?
        } else if visit.is_api() && !posted.bytes.is_empty() {
            let members = posted.members()?;
            if let Some((name, _)) = members.0.iter().find(|(name, _)| !MEMBERS.iter().any(|(known, ..)| known == name))
            {
                return Err(Problem::Bad(format!(
                    "{name:?} is not a member of this request; see /api/v1/openapi.json"
                )));
            }
            members
        } else {
            posted.form()
        };
        fields.0.extend(visit.query.0);
        let file = posted.uploads.iter().find(|it| it.file_name.as_ref().is_some_and(|name| !name.is_empty()));
        Ok(Self { fields, file: file.map(|it| it.bytes.clone()) })
    }
}

impl Order {
    /// `what` names it in a sentence.
    pub fn count(&self, name: &str, what: &str) -> Result<u64> {
        let text = self.fields.get(name).ok_or_else(|| Problem::Bad(format!("give {what}")))?;
        text.parse().map_err(|_| Problem::Bad(format!("{what} is a whole number, not {text:?}; write it like 25")))
    }

    pub fn objective(&self, or: Objective) -> Result<Objective> {
        let rate = |name, or| self.fields.get(name).map_or(Ok(or), percent).map_err(Problem::Bad);
        Ok(Objective {
            confidence: rate("confidence", or.confidence)?,
            tolerable: rate("tolerable", or.tolerable)?,
            expected: rate("expected", or.expected)?,
        })
    }

    fn size(&self, population: &Population) -> Result<Size> {
        let usual = if self.fields.get("size").is_some() { Basis::Own } else { Basis::Binomial };
        Ok(match self.fields.parse("basis")?.unwrap_or(usual) {
            Basis::Binomial => Size::Binomial,
            Basis::Finite => Size::Finite,
            Basis::Own => Size::Own(self.count("size", "the sample's size")?),
            Basis::Table => {
                let row = SizeRow::of(population);
                let size =
                    self.fields.get(row.field).map_or(Ok(row.size), |_| self.count(row.field, "the table's size"));
                Size::Table(size?, row.name)
            }
        })
    }

    fn selection(&self, population: &Population) -> Result<Selection> {
        population.check_not_empty()?;
        let pasted = self.fields.as_typed("list").map(str::as_bytes);
        let list = self.file.as_deref().or(pasted);
        let method = self.fields.parse("method")?.unwrap_or(if list.is_some() { Method::List } else { Method::Random });
        let listed = match method {
            Method::List if self.file.is_some() && pasted.is_some() => {
                return Err(Problem::bad("you pasted a list and chose a file; give only one of them"));
            }
            Method::List => list::read(list.unwrap_or_default(), population, self.fields.parse("list_zone")?)?,
            _ if list.is_some() => {
                return Err(Problem::bad(
                    "you gave a list and another method; choose the list as the method, or clear it",
                ));
            }
            _ => Vec::new(),
        };
        let size = if method.is_seeded() { self.size(population)? } else { Size::Own(0) };
        Ok(Selection { method, seed: self.fields.as_typed("seed").unwrap_or_default().into(), size, listed })
    }

    fn population(&self, scope: &Scope, control: &Control) -> Result<Population> {
        let period = self.fields.parse("period")?.ok_or_else(|| Problem::bad("give the period to draw from"))?;
        scope.note(&control.id, Some(period));
        Ok(control.proven_population(period, self.fields.parse("freeze")?.unwrap_or(control.freeze()))?)
    }

    pub fn draw(&self, scope: &Scope, control: &Control) -> Result<Sample> {
        let (population, objective) = (self.population(scope, control)?, self.objective(Objective::default())?);
        Ok(control.draw(&population, self.selection(&population)?, objective)?)
    }

    pub fn roll_forward(&self, scope: &Scope, control: &Control, old: &Sample) -> Result<Sample> {
        if self.objective(old.objective)? != old.objective {
            return Err(Problem::bad("a roll-forward keeps the sample's confidence and rates; leave them out"));
        }
        let population = self.population(scope, control)?;
        let selection = self.selection(&population)?;
        Ok(control.roll_forward(old, population, selection)?)
    }
}
