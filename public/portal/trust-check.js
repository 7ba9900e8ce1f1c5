// Checks what the reader holds against the archive as the portal shows it now.

import { verifyAnchor } from "../verifier/anchor.js";
import { verifyCatalog } from "../verifier/catalog.js";
import { aCheckpoint } from "../verifier/checkpoint.js";
import { someLeaves } from "../verifier/entry.js";
import { logOf, verifyHeld } from "../verifier/history.js";
import { aCount, anyObject, listOf, objectOf } from "../verifier/shape.js";
import { Doubt } from "../verifier/verdict.js";
import { fetchJson, proofPath, sinceQuery } from "./api.js";

const aCatalogReply = objectOf({ catalog_checkpoint: aCheckpoint, catalog: someLeaves });
const someRuns = objectOf({ items: listOf(objectOf({ entry: aCount })) });

export async function fetchCatalog() {
  const reply = aCatalogReply(await fetchJson("/api/v1/catalog", {}), "the server's reply");
  return verifyCatalog(reply.catalog, reply.catalog_checkpoint);
}

/**
 * Resolves once the archive is proven to extend this checkpoint.
 * @param {import("../verifier/history.js").Held} held
 * @param {import("../verifier/catalog.js").Catalog} catalog
 */
export async function checkHeld(held, catalog) {
  if (await verifyHeld(held, catalog, null)) return;
  const name = logOf(held.checkpoint) ?? "";
  if (!name.startsWith("control/")) throw new Doubt("unchecked", "only the catalog and controls' logs are shown here");
  const control = name.slice("control/".length).toUpperCase();
  // Any run's proof carries the log's anchor.
  const runs = await fetchJson(`/api/v1/controls/${control}/runs`, { limit: "1" });
  const [newest] = someRuns(runs, "the server's reply").items;
  if (!newest) throw new Doubt("unchecked", "the portal shows you no run of this control");
  const reply = await fetchJson(proofPath({ control, index: newest.entry }), { ...sinceQuery([held], name), cursor: "0" });
  const log = await verifyAnchor(anyObject(reply, "the server's reply").anchor, name);
  const justSeen = { checkpoint: catalog.checkpoint, fingerprint: catalog.keys[0].logs.fingerprint };
  await verifyHeld(justSeen, log.catalog, null);
  await verifyHeld(held, log.catalog, log);
}
