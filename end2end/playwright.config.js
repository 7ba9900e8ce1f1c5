import { defineConfig } from "@playwright/test";

import { browsers } from "./support/browsers.js";

// Neither browser may call its maker.
const chromium = {
  executablePath: browsers.chromium,
  args: ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic", "--no-first-run"],
};
const firefox = {
  executablePath: browsers.firefox,
  // Without this, a release of Firefox ignores `services.settings.server`.
  env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
  firefoxUserPrefs: {
    "app.normandy.enabled": false,
    "app.update.auto": false,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": false,
    "dom.push.connection.enabled": false,
    "extensions.systemAddon.update.enabled": false,
    "network.captive-portal-service.enabled": false,
    "network.dns.disabled": true,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": false,
    "toolkit.telemetry.unified": false,
    // Playwright switches this off, and verify.html must work from disk with it on.
    "security.fileuri.strict_origin_policy": true,
  },
};

export default defineConfig({
  testMatch: "*.spec.js",
  outputDir: "test-results",
  workers: 2,
  fullyParallel: true,
  timeout: 90_000,
  expect: { timeout: 15_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
  use: { screenshot: "only-on-failure" },
  projects: [
    { name: "chromium", use: { launchOptions: chromium } },
    // This channel drives an unpatched Firefox, over WebDriver BiDi.
    { name: "firefox", grep: /@firefox/, use: { browserName: "firefox", channel: "moz-firefox", launchOptions: firefox } },
  ],
});
