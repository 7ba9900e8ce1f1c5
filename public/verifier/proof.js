// Proves one run, or one record of it: key → checkpoint → entry → manifest → record.

import { controlLog } from "./anchor.js";
import { openEntry, readLeaf } from "./entry.js";
import { leafHash, verifyInclusionProof } from "./merkle.js";
import { RUN, checkRunEntry, checkSummary, foundText, openManifest, openRecord } from "./run.js";
import { aCount, aDigest, aText, aTime, anyObject, byNumber, listOf, objectOf, oneOf, orNull } from "./shape.js";
import { Doubt, about, asDoubt, demand } from "./verdict.js";

/** crates/audit/src/evidence/mod.rs has the same. */
const RECORDS_A_PAGE = 500;

const anEntryProof = objectOf({
  index: aCount,
  leaf: aText,
  salt: aDigest,
  body: aText,
  inclusion: orNull(listOf(aDigest)),
});
const aServerDoubt = orNull(objectOf({ state: oneOf("failed", "unchecked"), reason: aText }));

/**
 * What the reader asked for: a run with all its records, or with the page after those `skipped`; or one record.
 * @typedef {{control: string, index: number, skipped?: number} | {control: string, evidenceId: string}} Subject
 */

/**
 * @typedef {object} ProvenRun
 * @property {number} index
 * @property {string} sealedAt
 * @property {import("./run.js").Run} run
 * @property {import("./run.js").Manifest} manifest
 * @property {{position: number, record: import("./run.js").EvidenceRecord}[]} records
 */

/**
 * The control that an evidence id names; `null` if it is no such id. An adopted record's id lacks the last part.
 * @param {string} evidenceId
 */
export function controlOf(evidenceId) {
  return /^ev_\d{14}[^_]*_([\w.-]+?)(?:_[0-9a-f]{16})?$/.exec(evidenceId)?.[1].toUpperCase() ?? null;
}

/**
 * What the proof of an adopted run does not show.
 * @param {string} sealedAt
 */
export function adoptionCaveat(sealedAt) {
  return `The proof dates from the adoption on ${sealedAt.slice(0, 10)}: it does not show that nothing was changed or left out before.`;
}

/**
 * The records that the subject asks for, each with its position. On a run's pages, what did not pass comes first.
 * @param {import("./run.js").Manifest} manifest
 * @param {Subject} subject
 */
function wantedOf(manifest, subject) {
  const all = [...manifest.records.entries()];
  if (!("index" in subject)) return all.filter(([, listed]) => listed.evidence_id === subject.evidenceId);
  if (subject.skipped === undefined) return all;
  const passedLast = [...all.filter(([, it]) => it.result !== "pass"), ...all.filter(([, it]) => it.result === "pass")];
  return passedLast.slice(subject.skipped, subject.skipped + RECORDS_A_PAGE);
}

/**
 * @param {import("./steps.js").Steps} steps
 * @param {{proof: Record<string, unknown>, log: import("./anchor.js").AnchoredLog} | undefined} anchored
 * @param {Subject} subject
 * @returns {Promise<ProvenRun | undefined>}
 */
export async function checkRun(steps, anchored, subject) {
  const entry = await steps.run("entry", "Is the run in that log?", anchored, async ({ proof, log }, step) => {
    const { index, leaf: text, inclusion, ...opening } = anEntryProof(proof, "the proof");
    demand(!("index" in subject) || index === subject.index, `the server sent the proof of another entry, ${index}`);
    demand(inclusion !== null, "the log is damaged, so the server cannot show the run's place in it");
    const [hash, { head }] = [await leafHash(text), log.checkpoint];
    step.details.push(["Entry's hash", hash], ["Path to the root", inclusion.join("\n")], ["Log's root", head.root]);
    demand(await verifyInclusionProof(inclusion, head, index, hash), `the signed log does not hold it as entry ${index}`);
    const leaf = await about(`entry ${index}`, () => readLeaf(text));
    const run = await about(`entry ${index}`, () => openEntry(RUN, leaf, opening));
    demand(run.control_id === subject.control && controlLog(run.control_id) === log.name, "it is another control's run");
    await about(`entry ${index}`, () => checkRunEntry(run, leaf.sealed_at));
    step.note = "yes, and it cannot be changed or taken out without breaking the signature";
    if (run.adopted) step.note = "yes, and since its adoption it cannot be changed or taken out without breaking the signature";
    return { proof, index, sealedAt: leaf.sealed_at, run };
  });

  const listing = await steps.run("manifest", "Is the run's list of records intact?", entry, async (it, step) => {
    step.details.push(["Sealed SHA-256 of the manifest", it.run.manifest.sha256]);
    const text = () => foundText(it.proof.manifest, { body: it.run, sealedAt: it.sealedAt }, it.proof.held);
    const manifest = await about("the manifest", () => openManifest(it.run, text()));
    step.note = "yes, no record was added or taken away since the run was sealed";
    return { ...it, manifest };
  });

  const wanted = listing ? wantedOf(listing.manifest, subject) : [];
  const ofRun = wanted.length < (listing?.manifest.records.length ?? 0) ? "Are the records on this page unchanged?" : "Are all its records unchanged?";
  const question = "index" in subject ? ofRun : "Is the record unchanged?";
  return steps.run("records", question, listing, async ({ proof, ...proven }, step) => {
    const given = byNumber((found) => found)(proof.records, "the proof's list of records");
    if (wanted.length === 0 && "index" in subject) throw new Doubt("unchecked", "the run has no such page");
    demand(wanted.length > 0, "the run that the server sent does not hold it");
    const opened = wanted.map(([position, listed]) =>
      about(`record ${listed.evidence_id}`, async () => {
        step.details.push([`Sealed SHA-256 of ${listed.evidence_id}`, listed.sha256]);
        const text = foundText(given.get(position), { body: proven.run, sealedAt: proven.sealedAt }, proof.held);
        return { position, record: await openRecord(proven.run, listed, text) };
      }),
    );
    // One record that cannot be read must not hide another that is altered.
    const doubts = (await Promise.allSettled(opened)).flatMap((it) => ("reason" in it ? [asDoubt(it.reason)] : []));
    const worst = doubts.find((doubt) => doubt.state === "failed") ?? doubts[0];
    const others = doubts.length > 1 ? ` (and ${doubts.length - 1} more in doubt)` : "";
    if (worst) throw new Doubt(worst.state, worst.message + others, worst.details);
    const records = await Promise.all(opened);
    await checkSummary(proven.run, records.map((it) => it.record));
    step.note = "yes, not one character differs from what was sealed";
    return { ...proven, records };
  });
}

/** @type {(doubt: ReturnType<typeof aServerDoubt>) => void} */
function raiseServerDoubt(doubt) {
  if (doubt) throw new Doubt(doubt.state, doubt.reason);
}

/**
 * Adds what only the server can say of a proven run.
 * @param {import("./steps.js").Steps} steps
 * @param {Record<string, unknown> | undefined} proof
 */
export async function reportServerCheck(steps, proof, { isAdopted = false, withAttachments = false } = {}) {
  const last = () => steps.list[steps.list.length - 1];
  // The records' HMACs need a secret, so no browser can check them.
  await steps.run("hmac", "Does the secret-key signature (HMAC) match?", proof, ({ server_doubt }, step) => {
    raiseServerDoubt(aServerDoubt(server_doubt, "the proof's server_doubt"));
    step.idle = isAdopted;
    step.note = isAdopted
      ? "the company's server checked it at the adoption, and does not check it again here"
      : "yes, says the server; no step above relies on its word";
  });
  last().by = "server";

  // Fetching the attachments would put exports that nobody made in the trail.
  if (withAttachments) {
    await steps.run("attachments", "Are its attachments unchanged?", proof, ({ attachment_doubt }, step) => {
      if (attachment_doubt === undefined) throw new Doubt("unchecked", "the server did not say; reload the page");
      raiseServerDoubt(aServerDoubt(attachment_doubt, "the proof's attachment_doubt"));
      step.note = "yes, says the server; to be sure of one, compare its SHA-256 with the sealed one below";
    });
    // Large files go to cold storage long before records do.
    Object.assign(last(), { by: "server", aside: last().state === "unchecked" });
  }

  // A bucket's newer versions and delete markers change nothing that was sealed, so whoever can put one cannot
  // discredit a record with it.
  if (proof?.versions !== undefined) {
    await steps.run("versions", "Is the sealed version the only one in storage?", proof, ({ versions }, step) => {
      raiseServerDoubt(objectOf({ doubt: aServerDoubt })(versions, "the proof's versions").doubt);
      step.note = "yes, says the server; nothing was put over it, and no delete marker hides it";
    });
    Object.assign(last(), { by: "server", aside: true });
  }
  await reportLock(steps, proof);
}

/**
 * Adds what the server says of the objects' locks. A folder has none, and gets no step.
 * @param {import("./steps.js").Steps} steps
 * @param {Record<string, unknown> | undefined} proof
 */
export async function reportLock(steps, proof) {
  if (proof?.lock === undefined) return;
  await steps.run("lock", "Is it locked against deletion?", proof, ({ lock }, step) => {
    const given = anyObject(lock, "the proof's lock");
    const state = oneOf("locked", "over", "failed", "unchecked")(given.state, "the lock's state");
    if (state === "failed" || state === "unchecked") throw new Doubt(state, aText(given.reason, "the lock's reason"));
    step.idle = state === "over";
    step.note = "its sealed date has passed, so it needs no lock";
    if (step.idle) return;
    const mode = oneOf("compliance", "governance")(given.mode, "the lock's mode");
    const caveat = mode === "governance" ? "; the company's administrators can lift such a lock" : "";
    step.note = `yes, in ${mode.toUpperCase()} mode until ${aTime(given.until, "the lock's date").slice(0, 10)}${caveat}`;
  });
  Object.assign(steps.list[steps.list.length - 1], { by: "server", aside: true });
}
