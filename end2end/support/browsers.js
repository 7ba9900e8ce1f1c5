// Finds the installed browsers. Run as a script with a browser's name, it prints the path or exits with 1.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The one that the variable names, or else the first on the path, or else the one of macOS. */
function find(variable, names, onMacos) {
  const onPath = names.flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)));
  return (process.env[variable] ? [process.env[variable]] : [...onPath, `/Applications/${onMacos}`]).find(existsSync);
}

// The headless shell has no window to build for each test, and is a third quicker.
const CHROMIUMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];

export const browsers = {
  chromium: find("CHROMIUM", CHROMIUMS, "Google Chrome.app/Contents/MacOS/Google Chrome"),
  firefox: find("FIREFOX", ["firefox-esr", "firefox"], "Firefox.app/Contents/MacOS/firefox"),
};

if (process.argv[1] === import.meta.filename) {
  if (browsers[process.argv[2]]) console.log(browsers[process.argv[2]]);
  else process.exitCode = 1;
}
