// Finds the installed Chromium. Run as a script, it prints the path or exits with 1.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

const onPath = NAMES.flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)));

export const chromium = (process.env.CHROMIUM ? [process.env.CHROMIUM] : [...onPath, ON_MACOS]).find(existsSync);

if (process.argv[1] === import.meta.filename) {
  if (chromium) console.log(chromium);
  else process.exitCode = 1;
}
