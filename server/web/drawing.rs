//! Drawing and changing samples, from a form or from JSON.

use std::str::FromStr;

use serde_json::Value;
use tickmark_evidence::{
    Invalid,
    draw::{Draw, Method, Objective, Sample},
    population::Population,
    statistics::Basis,
};
use tickmark_tables::list;

use super::{Call, Control, Problem, Request, Result};
use crate::commands::sample::percent;

/// A misspelt member of a JSON body must not quietly give way to a default.
const MEMBERS: &str =
    "period freeze method seed size basis confidence tolerable expected list list_zone by draw item reason";

/// What was asked for, as text. Empty values count as absent.
#[derive(Default)]
pub struct Fields {
    pub pairs: Vec<(String, String)>,
    file: Option<axum::body::Bytes>,
}

impl Fields {
    pub fn of(request: &Request) -> Result<Self> {
        if !request.is_post_of_json() {
            let (files, texts): (Vec<_>, Vec<_>) = request.uploads.iter().partition(|it| it.file_name.is_some());
            let pairs = match request.uploads.is_empty() {
                true => serde_urlencoded::from_bytes(&request.body).unwrap_or_default(),
                false => texts.iter().map(|it| (it.field.clone(), String::from_utf8_lossy(&it.bytes).into())).collect(),
            };
            let file = files.into_iter().find(|it| it.file_name.as_deref() != Some("")).map(|it| it.bytes.clone());
            return Ok(Self { pairs: [pairs, request.query.clone()].concat(), file });
        }
        let members: serde_json::Map<_, _> = serde_json::from_slice(&request.body)
            .map_err(|why| Problem::bad(format!("the body is not a JSON object ({why}); see /api/v1/openapi.json")))?;
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let pair = |(name, value): (String, Value)| match value {
            _ if !MEMBERS.split(' ').any(|it| it == name) => {
                Err(Problem::bad(format!("{name:?} is not a member of this request; see /api/v1/openapi.json")))
            }
            Value::Null => Ok((name, String::new())),
            Value::Array(lines) => Ok((name, lines.iter().map(plain).collect::<Vec<_>>().join("\n"))),
            value => Ok((name, plain(&value))),
        };
        let pairs = members.into_iter().map(pair).chain(request.query.iter().cloned().map(Ok));
        Ok(Self { pairs: pairs.collect::<Result<_>>()?, file: None })
    }

    /// As it was typed: a seed's spaces count.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs.iter().find(|(key, _)| key == name).map(|(_, value)| &**value).filter(|it| !it.trim().is_empty())
    }

    pub fn get_as<T: FromStr<Err = Invalid>>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.get(name).map(|text| text.trim().parse()).transpose()?)
    }

    /// `what` names it in a sentence.
    pub fn count(&self, name: &str, what: &str) -> Result<u64> {
        let text = self.get(name).ok_or_else(|| Problem::bad(format!("give {what}")))?.trim();
        text.parse().map_err(|_| Problem::bad(format!("{what} is a whole number, not {text:?}; write it like 25")))
    }

    pub fn objective(&self, or: Objective) -> Result<Objective> {
        let rate = |name, or| self.get(name).map_or(Ok(or), percent).map_err(Problem::bad);
        Ok(Objective {
            confidence: rate("confidence", or.confidence)?,
            tolerable: rate("tolerable", or.tolerable)?,
            expected: rate("expected", or.expected)?,
        })
    }

    pub fn method(&self) -> Result<Method> {
        let has_list = self.file.is_some() || self.get("list").is_some();
        match self.get_as("method")? {
            None if has_list => Ok(Method::List),
            Some(method) if has_list && method != Method::List => {
                Err(Problem::bad("you gave a list and another method; choose the list as the method, or clear it"))
            }
            method => Ok(method.unwrap_or(Method::Random)),
        }
    }

    /// With where it came from, in words.
    fn size(&self, objective: Objective, population: &Population) -> Result<(u64, String)> {
        let basis =
            self.get_as("basis")?.unwrap_or(if self.get("size").is_some() { Basis::Own } else { Basis::Binomial });
        let size = match basis {
            Basis::Binomial => objective.size()?,
            Basis::Finite => objective.finite_size(population.items.len() as u64)?,
            Basis::Own => self.count("size", "the sample's size")?,
            Basis::Table => {
                let row = tickmark_app::SizeRow::of(population);
                let size = self.get(row.field).map_or(Ok(row.size), |_| self.count(row.field, "the table's size"))?;
                return Ok((size, format!("{}: {}", basis.describe(), row.name.to_lowercase())));
            }
        };
        Ok((size, basis.describe().into()))
    }

    fn draw(&self, objective: Objective, population: &Population) -> Result<(Draw, String)> {
        population.check_not_empty()?;
        let method = self.method()?;
        let listed = match (&self.file, self.get("list")) {
            _ if method != Method::List => Vec::new(),
            (Some(_), Some(_)) => {
                return Err(Problem::bad("you pasted a list and chose a file; give only one of them"));
            }
            (file, text) => {
                let bytes = file.as_deref().unwrap_or(text.unwrap_or_default().as_bytes());
                list::read(bytes, population, self.get_as("list_zone")?)?
            }
        };
        let (size, basis) =
            if method.is_seeded() { self.size(objective, population)? } else { (0, method.describe().into()) };
        Ok((Draw::new(population, method, self.get("seed").unwrap_or_default(), size, listed), basis))
    }

    /// The draw that `draw` names, counted from 1; or else the last.
    fn named_draw<'s>(&self, sample: &'s mut Sample) -> Result<&'s mut Draw> {
        let draws = sample.draws.len();
        let nth = self.get("draw").map_or(Ok(draws as u64), |_| self.count("draw", "the draw's number"))?;
        let draw = usize::try_from(nth).ok().and_then(|nth| sample.draws.get_mut(nth.checked_sub(1)?));
        draw.ok_or_else(|| Problem::bad(format!("there is no draw {nth}; give a number from 1 to {draws}")))
    }
}

impl Request {
    fn is_post_of_json(&self) -> bool {
        self.is_api() && self.uploads.is_empty() && !self.body.is_empty()
    }
}

impl Call<'_> {
    /// `sample` as the caller's own, drawn now, once it is shown that it can be drawn. It is not kept yet.
    fn signed(&self, sample: Sample, populations: &[Population]) -> Result<Sample> {
        sample.check(populations)?;
        let credential = &self.caller.credential;
        let (drawn_by, engagement) = (credential.subject.clone(), credential.engagement.clone());
        Ok(Sample { drawn_by, engagement, drawn_at: self.portal.clock.now(), ..sample })
    }

    fn asked_population(&self, control: &Control, fields: &Fields) -> Result<Population> {
        let period = fields.get_as("period")?.ok_or_else(|| Problem::bad("give the period to draw from"))?;
        self.note(&control.id, Some(period));
        Ok(self.proven_population(control, period, fields.get_as("freeze")?.unwrap_or(control.view.freeze()))?.0)
    }

    /// The start of a change to `old`, with its populations.
    fn following(&self, control: &Control, old: &Sample) -> Result<(Sample, Vec<Population>)> {
        if let Some(newer) = self.standing(old)?.superseded_by.first() {
            return Err(Problem::bad(format!("this sample is superseded by {newer}; open that one and change it")));
        }
        let populations = self.populations_of(control, old)?.into_iter().map(|(population, _)| population).collect();
        Ok((Sample { follows: Some(old.id()), ..old.clone() }, populations))
    }

    pub fn new_sample(&self, control: &Control, fields: &Fields) -> Result<Sample> {
        let (population, objective) =
            (self.asked_population(control, fields)?, fields.objective(Objective::default())?);
        let (draw, size_basis) = fields.draw(objective, &population)?;
        let sample = Sample {
            control_id: control.id.clone(),
            draws: vec![draw],
            objective,
            size_basis,
            drawn_by: String::new(),
            drawn_at: population.sealed_by,
            engagement: None,
            follows: None,
        };
        self.signed(sample, &[population])
    }

    pub fn extended(&self, control: &Control, old: &Sample, fields: &Fields) -> Result<Sample> {
        let (mut sample, populations) = self.following(control, old)?;
        let by = fields.count("by", "the number of items to add")?;
        fields.named_draw(&mut sample)?.extend(by)?;
        sample.note_extension(by);
        self.signed(sample, &populations)
    }

    pub fn with_replacement(&self, control: &Control, old: &Sample, fields: &Fields) -> Result<Sample> {
        let (mut sample, populations) = self.following(control, old)?;
        let item = fields.get("item").ok_or_else(|| Problem::bad("choose the item to replace"))?.trim();
        let at = populations.iter().position(|population| population.item(item).is_some()).unwrap_or_default();
        if let Some(draw) = sample.draws.get_mut(at) {
            draw.replace(item, fields.get("reason").unwrap_or_default());
        }
        let sample = self.signed(sample, &populations)?;
        if let Some((population, item)) = populations.iter().find_map(|it| Some((it, it.item(item)?))) {
            let why = match item.deviation() {
                None => self.portal.archive.is_altered(population, item)?.then_some("not authentic"),
                why => why,
            };
            if let Some(why) = why {
                return Err(Problem::bad(format!(
                    "{} is a proposed deviation ({why}), so it stays in the sample as a deviation; \
                     to test more items, extend the sample",
                    item.id
                )));
            }
        }
        Ok(sample)
    }

    /// The objective stays, as one workpaper has one conclusion.
    pub fn rolled_forward(&self, control: &Control, old: &Sample, fields: &Fields) -> Result<Sample> {
        let (mut sample, mut populations) = self.following(control, old)?;
        if fields.objective(old.objective)? != old.objective {
            return Err(Problem::bad("a roll-forward keeps the sample's confidence and rates; leave them out"));
        }
        let population = self.asked_population(control, fields)?;
        let (draw, basis) = fields.draw(old.objective, &population)?;
        sample.roll_forward(draw, &basis);
        populations.push(population);
        self.signed(sample, &populations)
    }
}
