// Each kind of pause and wait.

import assert from "node:assert/strict";
import {
  button, field, fill, inPause, messagesOf, output, pages, reaches, row, send, shows, useToken,
} from "./actions.js";
import { pageTest } from "./browser.js";

pageTest("accepting a draft asks first if feedback has been typed", async (open) => {
  const page = await open(pages.probe);
  await send(page, "draft", { text: "tea" });
  await field(page, "feedback").fill("coffee");
  await page.reload();
  assert.equal(await field(page, "feedback").inputValue(), "coffee");
  const messages = messagesOf(page);
  // An empty message would accept it too.
  await send(page, "Write a message");
  await button(page, "Accept").click();
  await shows(page, "You have entered feedback");
  assert.deepEqual(messages, []);
  await button(page, "Accept").click();
  assert.equal(await output(page), "draft 1: tea");
});

pageTest("a revised draft is shown once and in view, and a second tab has the same history", async (open) => {
  const options = { viewport: { width: 1280, height: 800 } };
  const [page, long] = [await open(pages.probe, options), "a line\n".repeat(60)];
  await send(page, "draft", { text: long });
  await reaches(page, "input required");
  const watcher = await open(page.url(), options);
  await field(page, "feedback").fill(`second ${long}`);
  await button(page, "Revise").click();
  const isInView = (shown) => shown.evaluate((node) => node.getBoundingClientRect().bottom + scrollY <= innerHeight);
  const histories = [];
  for (const tab of [page, watcher]) {
    await inPause(tab).getByText("draft 2").waitFor();
    await tab.locator("#history").getByText("feedback").waitFor();
    assert.equal(await tab.getByText("draft 2").count(), 1);
    assert(await isInView(button(tab, "Accept")));
    histories.push(await tab.locator("#history").innerText());
  }
  assert.equal(histories[0], histories[1]);
  await button(page, "Accept").click();
  await output(page);
  assert(await isInView(page.locator("#artifacts")));
});

pageTest("prose answers the open pause", async (open) => {
  const page = await open(pages.probe);
  await send(page, "greet");
  await reaches(page, "input required");
  await send(page, "Write a message", { Text: "Ada" });
  await field(page, "times").waitFor();
  assert.equal(await field(page, "Text").inputValue(), "");
  await send(page, "Write a message", { Text: "nine" });
  await page.locator("#composer").getByText("That answer was not accepted").waitFor();
  await send(page, "Write a message", { Text: "2" });
  assert.equal(await output(page), "hello Ada x2");
});

pageTest("a budget pause says when it renews, and can be tried again", async (open) => {
  const page = await open(pages.metered);
  await send(page, "spend");
  await shows(page, "Over budget");
  assert.match(await inPause(page).locator(".question time").getAttribute("datetime"), /T00:00:00/);
  await button(page, "Continue").click();
  await page.locator("#evidence tbody tr").nth(1).getByText("paused").waitFor();
});

pageTest("a model that has stopped is continued", async (open) => {
  const page = await open(pages.modelled);
  await send(page, "Write a message", { Text: "hello" });
  await shows(page, "The model has stopped");
  await button(page, "Continue").click();
  assert.equal(await output(page), "back again");
});

pageTest("a wait says what it is for and until when, and a canceled step is not called failed", async (open) => {
  const page = await open(pages.probe);
  await send(page, "shipment", { key: "never", deadline_ms: "3600000" });
  await reaches(page, "waiting");
  await shows(page, /It waits for an event. It waits until .* at the latest/);
  await send(page, "later", { ms: "3600000" });
  await shows(page, /It waits for a time. That is due at/);
  await send(page, "later", { ms: "1500" });
  assert.equal(await output(page), "woke");
  await send(page, "sleep", { ms: "600000" });
  await reaches(page, "working");
  await button(page, "Cancel task").click();
  await reaches(page, "canceled");
  assert.match(await page.getByRole("table").innerText(), /run\s+canceled/);
});

pageTest("a peer's question says whose it is", async (open) => {
  const page = await open(pages.probe);
  await send(page, "relay", { call: '{"skill": "wipe", "target": "`x`"}' });
  await shows(page, "This question is from the agent");
  assert.match(await inPause(page).locator("pre").textContent(), /^{"target":"`x`"}/);
  await button(page, "Approve").click();
  assert.equal(await output(page), "wiped `x`");
});

pageTest("a transient skill is replayed, is not remembered, and asks again after a reload", async (open) => {
  const page = await open(pages.probe);
  await send(page, "unlock", { pin: "1234" });
  await button(page, "Approve").click();
  assert.equal(await output(page), "unlocked 4");

  await send(page, "unlock", { pin: "PIN-MARKER" });
  await reaches(page, "input required");
  await page.reload();
  await field(inPause(page), "pin").fill("other");
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage])), /MARKER/);
  await button(page, "Approve").click();
  await shows(page, "differs");
  await field(inPause(page), "pin").fill("PIN-MARKER");
  await button(page, "Approve").click();
  assert.equal(await output(page), "unlocked 10");
});

for (const [screen, viewport] of [["desk", { width: 1280, height: 800 }], ["phone", { width: 375, height: 667 }]]) {
  pageTest(`a clerk and a manager take a purchase from request to receipt, on a ${screen}`, async (open) => {
    const [clerk, manager] = [await open(pages.purchasing, { viewport }), await open(pages.purchasing, { viewport })];
    await useToken(clerk, "clerk");
    await useToken(manager, "manager");
    await fill(clerk, "purchase", { item: "chair", cents: "9000" });
    const quote = { name: "q.pdf", mimeType: "application/pdf", buffer: Buffer.from("%PDF") };
    await field(clerk, "quote").setInputFiles(quote);
    await button(clerk, "Send").click();
    await shows(clerk, "Waiting for someone else");
    assert.equal(await button(clerk, "Approve").count(), 0);

    await row(manager, "Waiting for you", "Approve this purchase?").click();
    await button(manager, "Save q.pdf").waitFor();
    // Enter in a field must not approve.
    await field(inPause(manager), "cents").pressSequentially("8\n000");
    await button(manager, "Approve").click();
    await reaches(manager, "granted");

    await field(clerk, "colour").selectOption("green");
    await button(clerk, "Answer").click();
    const [download] = await Promise.all([clerk.waitForEvent("download"), button(clerk, "Save receipt.csv").click()]);
    assert.match(Buffer.concat(await (await download.createReadStream()).toArray()).toString(), /chair in green,8000,/);
    for (const tab of [clerk, manager]) {
      assert.equal(await tab.evaluate(() => document.documentElement.scrollWidth), viewport.width);
    }
  });
}
