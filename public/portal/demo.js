// Each start of the demo makes a new archive at the same address, which would rightly raise the alarm.
// Only the demo's persona page loads this script.

import { forgetEverything } from "./memory.js";

const DEMO_ARCHIVE = "tickmark.demo";

const archive = document.querySelector("main")?.dataset.archive;
if (archive && archive !== localStorage.getItem(DEMO_ARCHIVE)) {
  forgetEverything();
  localStorage.setItem(DEMO_ARCHIVE, archive);
}
