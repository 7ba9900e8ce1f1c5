// The provers of verify.html. A page from disk can start a worker only from a blob, which inherits its ban on the network.

import { examineWith } from "../workbench/provers.js";

/** The page's own script, which in a worker runs prover.js alone. */
const CODE = URL.createObjectURL(new Blob([document.querySelector("script")?.text ?? ""], { type: "text/javascript" }));

/** @type {import("../workbench/provers.js").ExamineAll} */
export const examineAll = (jobs, brought, onEach) =>
  examineWith({ startWorker: () => new Worker(CODE), load: (zip) => /** @type {Blob} */ (zip) }, jobs, brought, onEach);
