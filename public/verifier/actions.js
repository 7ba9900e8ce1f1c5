// What an event of the trail means, in an auditor's words. It mirrors crates/evidence/src/action.rs.

/**
 * Its sealed name, its words, whether it is of one control, and the routes that were sealed for it without `did`.
 * @type {[string, string, boolean, string[]][]}
 */
const ACTIONS = [
  ["drew", "drew a sample", true, ["draw"]],
  ["listed_controls", "listed the controls", false, ["/", "/controls", "/engagement"]],
  ["opened_control", "opened the control's runs", true, ["/controls/{control}", "/controls/{control}/runs"]],
  ["opened_population", "opened the population", true, ["/controls/{control}/population", "/controls/{control}/export"]],
  ["checked_population", "fetched the population's proof", true, ["/controls/{control}/population/proof"]],
  ["exported_population", "exported the population", true, ["/controls/{control}/population.csv"]],
  ["opened_run", "opened a run", true, ["/controls/{control}/runs/{index}"]],
  ["opened_record", "opened a check result", true, ["/records/{id}", "/evidence/{id}", "/existing/{id}"]],
  ["checked_evidence", "fetched the proof of a run or a check result", true, ["/controls/{control}/runs/{index}/proof", "/evidence/{id}/proof"]],
  ["downloaded_attachment", "downloaded an attachment", true, ["/controls/{control}/runs/{index}/attachments/{position}", "/controls/{control}/follow-ups/{entry}/attachment"]],
  ["opened_lineage", "opened the lineage", true, ["/records/{id}/lineage", "/records/{id}/explanation", "/evidence/{id}/lineage"]],
  ["opened_changes", "opened the changes", true, ["/controls/{control}/changes"]],
  ["authorized_change", "sent a change's authorization", true, ["POST /controls/{control}/changes"]],
  ["opened_row_changes", "opened the row changes", true, ["/controls/{control}/row-changes"]],
  ["opened_follow_ups", "opened the follow-ups", true, ["/controls/{control}/follow-ups"]],
  ["answered_incident", "sent a follow-up", true, ["POST /controls/{control}/follow-ups"]],
  ["opened_outages", "opened their outages", false, ["/outages"]],
  ["answered_outage", "sent a follow-up for several controls", false, ["POST /outages"]],
  ["opened_pack", "opened the pack", true, ["/controls/{control}/pack"]],
  ["exported_pack", "exported the pack", true, ["/controls/{control}/pack.xlsx", "/controls/{control}/pack.csv"]],
  ["opened_corrections", "opened the corrections", true, ["/controls/{control}/corrections"]],
  ["listed_corrections", "listed the corrections", false, ["/corrections"]],
  ["proposed_correction", "proposed a correction", true, ["POST /controls/{control}/corrections"]],
  ["approved_correction", "approved a correction", true, ["POST /corrections/{correction}/approve"]],
  ["declined_correction", "declined a correction", true, ["POST /corrections/{correction}/decline"]],
  ["listed_samples", "listed the samples", true, ["/controls/{control}/samples"]],
  ["asked_for_sample", "asked for a sample", true, ["POST /controls/{control}/samples", "POST /samples/{sample}/extend", "POST /samples/{sample}/replace", "POST /samples/{sample}/roll-forward"]],
  ["opened_sample", "opened a sample", true, ["/samples/{sample}"]],
  ["checked_sample", "fetched a sample's proof", true, ["/samples/{sample}/proof"]],
  ["exported_bundle", "exported a bundle", true, ["/samples/{sample}/bundle"]],
  ["exported_period", "exported a period's evidence", false, ["/export"]],
  ["used_calculator", "worked out a sample's size or limit", false, ["/sampling/size", "/sampling/limit"]],
  ["searched", "searched", false, ["/search", "/evidence", "/lineage", "/existing"]],
  ["listed_packs", "listed the packs to sign", false, ["/sign-offs"]],
  ["exported_packs", "exported the packs", false, ["/packs.csv"]],
  ["signed_off", "sent a sign-off", false, ["POST /sign-offs"]],
  ["delegated", "changed a delegation", false, ["POST /delegations"]],
  ["opened_report", "opened the committee's report", false, ["/report", "/access", "access report"]],
  ["exported_report", "exported the committee's report", false, ["/report.xlsx", "/report.csv"]],
  ["opened_trail", "opened their own trail", false, ["/trail"]],
  ["checked_trail", "fetched the trail's proof", false, ["/trail/proof", "/access/proof"]],
  ["asked_for_checkpoint", "asked for a fresh checkpoint", false, ["/freeze"]],
  ["opened_health", "opened the archive's health", false, ["/health"]],
  ["opened_trust", "opened the keys and checkpoints", false, ["/trust", "/catalog", "/stamp.tsr", "/stamp.txt"]],
  ["listed_access", "listed who has access", false, ["/engagements"]],
  ["changed_access", "changed who has access", false, ["POST /engagements"]],
  ["sent_registry", "sent a registry to check or import", false, ["POST /registry"]],
  ["sent_results", "sent results", false, ["POST /runs", "POST /lineage"]],
  ["signed_in", "signed in", false, ["POST /sign-in", "POST /sign-in/{secret}", "/callback"]],
  ["switched_role", "switched role or engagement", false, ["POST /switch"]],
  ["signed_out", "signed out", false, ["POST /sign-out"]],
  ["unknown", "asked for an unknown address", false, ["(unknown)", "POST (unknown)"]],
  ["opened_page", "opened another page", false, []],
];

/**
 * An event that names no action, or a later release's, is read by its route.
 * @param {{did: string | null, action: string}} event
 */
export function actionOf({ did, action }) {
  const route = action.replace(/^(?!POST )[^ ]* (?=[/(])/, "").replace("/api/v1", "");
  const row = ACTIONS.find(([name]) => name === did) ?? ACTIONS.find((it) => it[3].includes(route));
  const [name, words, isOfAControl] = row ?? ACTIONS[ACTIONS.length - 1];
  return { name, words, isOfAControl };
}
