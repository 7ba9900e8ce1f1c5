//! Incidents and follow-ups within a caller's scope, for pages and the API alike.

use tickmark_app::{Address, IncidentRow};
use tickmark_archive::{Error, Populated};
use tickmark_emitter::{Answer, Attached};
use tickmark_evidence::{Time, incident::Incident, period::Period, population::Population};

use super::{Call, Control, Desk, Problem, Result};

const FIELDS: [&str; 11] = [
    "from",
    "to",
    "failure",
    "cause",
    "action",
    "ticket",
    "compensating_control",
    "resolved",
    "corrects",
    "seen",
    "attachment",
];

impl Call<'_> {
    /// By the server's clock, so that a control that has stopped shows its gap before anything else is sealed.
    pub fn population_now(&self, control: &Control, period: Period) -> Result<Populated> {
        self.population_by(control, period, control.view.freeze(), self.portal.clock.now())
    }

    pub fn incident_row(&self, population: &Population, incident: Incident) -> Result<IncidentRow> {
        let checks = match self.portal.archive.failed_checks(population, &incident) {
            Err(Error::Damaged(why)) => Err(why),
            checks => Ok(checks?),
        };
        Ok(IncidentRow { control: population.control_id.clone(), incident, checks })
    }

    /// The text that was posted, as a form, as multipart or as JSON.
    pub fn typed(&self) -> Result<Address> {
        let request = self.request;
        let fields = if !request.uploads.is_empty() {
            let text = |it: &super::request::Upload| match std::str::from_utf8(&it.bytes) {
                Ok(text) => Ok((it.field.clone(), text.to_owned())),
                Err(_) => Err(Problem::bad(format!("the field {:?} is not UTF-8; send it as UTF-8", it.field))),
            };
            request.uploads.iter().filter(|it| it.field != "attachment").map(text).collect::<Result<_>>()?
        } else if request.is_api() {
            let members: serde_json::Map<_, _> = serde_json::from_slice(&request.body)
                .map_err(|why| Problem::bad(format!("send a JSON object, or multipart with a file: {why}")))?;
            let text = |(name, value): (String, serde_json::Value)| match value {
                serde_json::Value::Null => Ok((name, String::new())),
                _ if name == "attachment" => Err(Problem::bad("an attachment is a file; send it all as multipart")),
                serde_json::Value::String(text) => Ok((name, text)),
                value => Ok((name, value.to_string())),
            };
            members.into_iter().map(text).collect::<Result<_>>()?
        } else {
            request.fields()
        };
        let tidy = |(name, text): (String, String)| (name, text.replace("\r\n", "\n").trim().to_owned());
        Ok(Address { path: request.uri.path().into(), query: fields.into_iter().map(tidy).collect() })
    }

    fn attached(&self) -> Result<Option<Attached>> {
        // A browser sends an empty part where no file was chosen.
        let is_file = |it: &&super::request::Upload| {
            it.field == "attachment" && !(it.bytes.is_empty() && it.file_name.as_deref().is_none_or(str::is_empty))
        };
        match self.request.uploads.iter().filter(is_file).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [file] => {
                let name = file.file_name.as_deref().and_then(|it| it.rsplit(['/', '\\']).next());
                Ok(Some(Attached { name: name.unwrap_or("attachment").into(), bytes: file.bytes.to_vec() }))
            }
            _ => Err(Problem::bad("a follow-up takes one attachment; put the files in a ZIP")),
        }
    }

    /// Gives the entry, and whether it is new. The name is the caller's, whatever was sent.
    pub fn follow_up(&self, desk: &Desk, control: &Control, typed: &Address) -> Result<(u64, bool)> {
        if let Some((name, _)) = typed.query.iter().find(|(name, _)| !FIELDS.contains(&name.as_str())) {
            return Err(Problem::bad(format!("{name:?} is no part of a follow-up; use {}", FIELDS.join(", "))));
        }
        let given = |name| Some(typed.get(name).to_owned()).filter(|it| !it.is_empty());
        let named = |name| {
            given(name).ok_or_else(|| {
                Problem::bad(format!("{name:?} is missing; copy from, to and failure from the incident"))
            })
        };
        let entry = |name| {
            let refuse = |_| Problem::bad(format!("{name} is the entry of an earlier follow-up; give its number"));
            given(name).map(|it| it.parse()).transpose().map_err(refuse)
        };
        Ok(desk.follow_up(&Answer {
            control: control.id.clone(),
            from: Time::from_user(&named("from")?)?,
            to: Time::from_user(&named("to")?)?,
            failure: named("failure")?,
            by: self.caller.credential.subject.clone(),
            allowed: control.allowed,
            cause: typed.get("cause").into(),
            action: typed.get("action").into(),
            ticket: given("ticket"),
            compensating_control: given("compensating_control"),
            attachment: self.attached()?,
            resolved: typed
                .get("resolved")
                .parse()
                .map_err(|_| Problem::bad("say whether it is resolved: true or false"))?,
            corrects: entry("corrects")?,
            seen: entry("seen")?,
        })?)
    }
}
