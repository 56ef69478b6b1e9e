// Opens pages in Chromium, and fails a test on anything that a page must never do.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

/** Far longer than anything takes, so that it only ends a test that would hang. */
const PATIENCE = Number(process.env.PLAYGROUND_PATIENCE ?? 90_000);

const executablePath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
assert(executablePath, "chromium is not on PATH");
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

/** `body` gets a function that opens a URL in a new browser profile. */
export function pageTest(name, body) {
  test(name, async (t) => {
    const faults = [];
    const open = async (url, { expectedError, ...options } = {}) => {
      const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
      t.after(() => context.close());
      context.setDefaultTimeout(PATIENCE);
      await context.addInitScript(() =>
        addEventListener("securitypolicyviolation", (event) => console.error(`CSP: ${event.violatedDirective}`)),
      );
      const page = await context.newPage();
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
      page.on("console", (message) => {
        if (message.type() === "error" && !expectedError?.test(message.text())) faults.push(message.text());
      });
      page.on("request", (request) => {
        if (new URL(request.url()).origin !== new URL(url).origin) faults.push(`request to ${request.url()}`);
      });
      await page.goto(url);
      await page.locator("#send").waitFor();
      return page;
    };
    try {
      await body(open);
    } finally {
      // A fault says more than the timeout that it causes.
      assert.deepEqual(faults, []);
    }
  });
}
