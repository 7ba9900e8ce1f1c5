//! Asking witnesses to cosign, by C2SP `tlog-witness`. They get the catalog's origin, size and root, and no entry.
//!
//! ```text
//! POST {url}/add-checkpoint
//!
//! old {the size that it last cosigned}
//! {the consistency proof from there, a base64 hash on each line}
//!
//! {the checkpoint, signed by the submission key}
//! ```

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use tickmark_evidence::{
    LogName,
    checkpoint::Checkpoint,
    entry::Entry,
    merkle::{TILE, Tree},
    witness::{Cosigned, Refusal, Witness},
};

use super::Standing;
use crate::{CatalogView, Result, Vault, http, overlap};

/// Someone may be waiting for the checkpoint.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Each further try means that another emitter got there first.
const TRIES: usize = 8;
/// Sixteen lines of the largest signatures fit.
const MAX_ANSWER_BYTES: u64 = 64 << 10;

#[derive(Debug, Clone)]
pub enum Answer {
    Cosigned,
    /// It has seen another history.
    Refused(String),
    /// Nothing is known either way.
    Unanswered(String),
}

pub struct Round {
    /// With the cosignatures that it got.
    pub checkpoint: Checkpoint,
    pub answers: Vec<(Witness, Answer)>,
}

enum Reply {
    /// Its own lines, without the key's id.
    Lines(Vec<Vec<u8>>),
    /// It holds this larger size: another emitter's, or one that this archive has lost.
    Ahead(u64),
    /// With the size that it holds.
    Forked(u64),
    None(String),
}

/// What is sent of one catalog.
struct Offer<'a> {
    catalog: &'a CatalogView,
    note: Checkpoint,
    tree: Tree,
}

impl Offer<'_> {
    fn post(&self, url: &str, old: u64) -> Result<(u16, String), ureq::Error> {
        let tile = |n: u64| {
            Some(self.catalog.entries.chunks(TILE as usize).nth(n as usize)?.iter().map(Entry::hash).collect())
        };
        let proof = self.tree.consistency_proof(old, &tile).unwrap_or_default();
        let proof: String = proof.iter().map(|hash| BASE64.encode(hash.0) + "\n").collect();
        let request = http::agent(TIMEOUT).post(format!("{url}/add-checkpoint"));
        let mut answer = request.send(format!("old {old}\n{proof}\n{}", self.note))?;
        Ok((answer.status().as_u16(), answer.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_string()?))
    }

    fn ask(&self, Standing { witness, last, .. }: &Standing) -> Reply {
        let (mut old, size) = (last.map_or(0, |(size, _)| size).min(self.tree.size()), self.tree.size());
        for _ in 0..TRIES {
            let (status, body) = match self.post(&witness.url, old) {
                Ok(answer) => answer,
                Err(cause) => return Reply::None(format!("it gave no answer ({cause}); check its address")),
            };
            match (status, body.trim().parse::<u64>().ok()) {
                (200, _) => return self.read(witness, &body),
                (409, Some(theirs)) if size < theirs => return Reply::Ahead(theirs),
                (409, Some(theirs)) if theirs != old => old = theirs,
                // Some answer another root at the same size with 409.
                (409, _) if old == size => return Reply::Forked(old),
                // From nothing there is no history to differ from, so that is some other server's answer.
                (422, _) if old > 0 => return Reply::Forked(old),
                (403 | 404, _) => {
                    return Reply::None(
                        "it does not know this log; give its operator what `tickmark witness log` prints".into(),
                    );
                }
                (429, _) => return Reply::None("it is throttling this log; ask its operator for a higher rate".into()),
                _ => return Reply::None(format!("it answered with status {status}; check its address")),
            }
        }
        Reply::None("its size changed at every try; try again".into())
    }

    fn read(&self, Witness { key, .. }: &Witness, lines: &str) -> Reply {
        let note = format!("{}\n{lines}", self.note.signed_text()).parse::<Checkpoint>().ok();
        match note.filter(|note| {
            note.signed_text() == self.note.signed_text() && matches!(note.cosigned_at(key), Ok(Some(_)))
        }) {
            Some(note) => Reply::Lines(note.lines_of(key).take(1).map(<[u8]>::to_vec).collect()),
            None => {
                Reply::None("its answer has no valid cosignature by its key; check the key with its operator".into())
            }
        }
    }
}

impl Vault {
    /// As [`Vault::cosign`], if some witness has yet to see the catalog as it was last read.
    pub fn cosign_if_due(&self) -> Result<Option<Round>> {
        let is_due = self.known_catalog()?.witness_standings()?.iter().any(|it| it.waiting_since.is_some());
        is_due.then(|| self.cosign()).transpose()
    }

    /// Sends the catalog's newest checkpoint to every witness, and seals their cosignatures and new refusals.
    ///
    /// A crash before the sealing loses only this round's time: a witness says which size it holds, and cosigns it again.
    pub fn cosign(&self) -> Result<Round> {
        let mut catalog = self.settled_catalog()?;
        for tries_left in (0..TRIES).rev() {
            let Some(ours) = catalog.witnesses()?.filter(|it| !it.witnesses.is_empty()) else { break };
            let signature = self.sign_for(&ours, catalog.checkpoint.signed_text())?;
            let note = catalog.checkpoint.signed_only_by(&ours.key, &signature);
            let mut offer = Offer { catalog: &catalog, note, tree: Tree::default() };
            catalog.entries.iter().for_each(|entry| offer.tree.push(entry.hash()));
            let standings = catalog.witness_standings()?;
            let replies = overlap::requests(true).map(&standings, |it| offer.ask(it));
            // A checkpoint is durable before it is sent, so this has whatever another emitter showed them.
            let newest = self.catalog()?;
            let is_overtaken = |it: &Reply| matches!(it, Reply::Ahead(theirs) if *theirs <= newest.head.size);
            if tries_left > 0 && replies.iter().any(is_overtaken) {
                catalog = newest;
                continue;
            }
            let mut checkpoint = catalog.checkpoint.clone();
            checkpoint.add_line(&ours.key, &signature);
            return self.seal_replies(checkpoint, standings.into_iter().zip(replies), newest.head.size);
        }
        Ok(Round { checkpoint: catalog.checkpoint.clone(), answers: Vec::new() })
    }

    fn seal_replies(
        &self,
        mut checkpoint: Checkpoint,
        replies: impl Iterator<Item = (Standing, Reply)>,
        newest: u64,
    ) -> Result<Round> {
        let (size, mut answers, mut refusals, mut is_news) = (checkpoint.head.size, Vec::new(), Vec::new(), false);
        for (Standing { witness, refusal, waiting_since, .. }, reply) in replies {
            let answer = match reply {
                Reply::Lines(lines) => {
                    lines.iter().for_each(|line| checkpoint.add_line(&witness.key, line));
                    is_news |= waiting_since.is_some() || refusal.is_some();
                    Answer::Cosigned
                }
                Reply::None(why) => Answer::Unanswered(why),
                Reply::Ahead(theirs) if theirs <= newest => {
                    Answer::Unanswered("other emitters kept ahead; try again".into())
                }
                Reply::Ahead(theirs) | Reply::Forked(theirs) => {
                    refusals.extend(refusal.is_none().then(|| Refusal {
                        witness: witness.key.clone(),
                        size,
                        theirs: Some(theirs),
                    }));
                    Answer::Refused(format!(
                        "it has seen another history, of {theirs} catalog entries where this one has {size}; the archive was \
                         put back or rewritten, or a copy of it is running, so tell the audit committee"
                    ))
                }
            };
            answers.push((witness, answer));
        }
        for refusal in refusals {
            self.append_one(&LogName::Catalog, &refusal)?;
        }
        if is_news {
            self.append_one(&LogName::Catalog, &Cosigned { checkpoint: checkpoint.clone() })?;
        }
        Ok(Round { checkpoint, answers })
    }
}

impl Round {
    pub fn log(&self) {
        for (witness, answer) in &self.answers {
            match answer {
                Answer::Cosigned => {}
                Answer::Refused(why) => tracing::error!("the witness {} refused: {why}", witness.key.name()),
                Answer::Unanswered(why) => tracing::warn!("the witness {} did not cosign: {why}", witness.key.name()),
            }
        }
    }

    pub fn is_refused(&self) -> bool {
        self.answers.iter().any(|(_, it)| matches!(it, Answer::Refused(_)))
    }

    pub fn is_whole(&self) -> bool {
        self.answers.iter().all(|(_, it)| matches!(it, Answer::Cosigned))
    }
}
