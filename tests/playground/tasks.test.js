// Finding a task again, and following it from several tabs and through a restart.

import assert from "node:assert/strict";
import { button, messagesOf, output, pages, reaches, row, send, shows, taskId, useToken } from "./actions.js";
import { pageTest } from "./browser.js";

async function signedIn(open, token) {
  const page = await open(pages.listed);
  await useToken(page, token);
  return page;
}

pageTest("with no token the browser remembers its own tasks, and Back works", async (open) => {
  const page = await open(pages.probe);
  await send(page, "wipe", { target: "secret" });
  await reaches(page, "input required");
  await send(page, "echo", { text: "second" });
  await output(page);
  await page.goBack();
  await button(page, "Approve").waitFor();
  await page.goForward();
  assert.equal(await output(page), "second");

  const later = await page.context().newPage();
  await later.goto(pages.probe);
  await row(later, "Your tasks", "echo").waitFor();
  await row(later, "Waiting for you", "wipe").click();
  await button(later, "Approve").click();
  await row(page, "Your tasks", /wipe\s*completed/).waitFor();
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(localStorage)), /secret/);
  assert.equal(await (await open(pages.probe)).locator("#tasks a").count(), 0);
});

pageTest("an approver finds what waits, and sees what came of it; an operator sees all", async (open) => {
  const [clerk, manager, operator] = await Promise.all(["a", "c", "o"].map((name) => signedIn(open, `token-${name}`)));
  for (const [target, end] of [["first", "granted"], ["second", "closed"]]) {
    await send(clerk, "release", { target });
    await row(manager, "Waiting for you", target).click();
    await row(operator, "Paused", /release\s*input required · a/).waitFor();
    await button(manager, "Approve").waitFor();
    assert.equal(await button(manager, "Cancel task").count(), 0);
    await (end === "granted" ? button(manager, "Approve") : button(clerk, "Cancel task")).click();
    await reaches(manager, end);
    await shows(manager, end === "granted" ? "You have granted" : "no longer waits for you");
    assert.equal(await manager.locator("#task button:visible").allTextContents().then(String), "Open");
    await manager.getByRole("region", { name: "Waiting for you" }).waitFor({ state: "detached" });
  }
  await row(clerk, "Your tasks", /release\s*completed/).click();
  assert.equal(await output(clerk), "released first");

  await send(clerk, "sleep", { ms: "600000" });
  await row(operator, "All other tasks", "sleep").click();
  await shows(operator, "This task belongs to a.");
  await button(operator, "Cancel task").click();
  await reaches(clerk, "canceled");
});

pageTest("a change of token redraws the pause, and an earlier grant is not taken for a later one", async (open) => {
  const [clerk, page] = [await signedIn(open, "token-b"), await signedIn(open, "token-b")];
  await send(page, "twice", { target: "x" });
  await shows(page, "Waiting for someone else");
  await useToken(page, "token-d");
  await button(page, "Approve").click();
  await row(page, "Waiting for you", "second approval").click();
  await shows(page, "This is the second approval");
  await row(clerk, "Your tasks", "twice").click();
  await button(clerk, "Cancel task").click();
  await reaches(page, "closed");
});

pageTest("tabs on paused and silent tasks leave connections for the others", async (open) => {
  const first = await open(pages.probe);
  await send(first, "wipe", { target: "x" });
  for (let count = 0; count < 12; count++) {
    const tab = await first.context().newPage();
    await tab.goto(pages.probe);
    await (count % 2 ? send(tab, "greet") : send(tab, "sleep", { ms: "600000" }));
    await reaches(tab, count % 2 ? "input required" : "working");
  }
  await button(first, "Approve").click();
  assert.equal(await output(first), "wiped x");
});

pageTest("a tab says that its server has stopped, and goes on once it is back", async (open) => {
  const { page: url, control } = pages.restartable;
  const page = await open(url, { expectedError: /ERR_CONNECTION|ERR_EMPTY|status of 503/ });
  await send(page, "wipe", { target: "x" });
  await reaches(page, "input required");
  const id = await taskId(page);
  await fetch(`${control}/stop`, { method: "POST" });
  await shows(page, "cannot be reached. Its server may have stopped. This page keeps trying.");
  const messages = messagesOf(page);
  await send(page, "echo", { text: "once" });
  await page.locator("#composer").getByText("cannot be reached").waitFor();

  await fetch(`${control}/start`, { method: "POST" });
  await button(await open(`${url}#task=${id}`), "Approve").click();
  assert.equal(await output(page), "wiped x");
  assert.equal(await page.locator("#task-problem, .pause").allTextContents().then(String), "");
  await page.reload();
  await button(page, "Send").click();
  await shows(page, "once");
  assert.equal(messages[0].messageId, messages[1].messageId);
});

pageTest("after a reload, a long stream is followed at its end", async (open) => {
  const page = await open(pages.probe);
  await send(page, "chunks", { count: "100000", delay_ms: "10" });
  await shows(page, "000000000000050");
  await page.reload();
  const text = page.locator("#artifacts pre");
  const last = Number((await text.textContent()).trim().slice(-15));
  await shows(page, String(last + 20).padStart(15, "0"));
  const [above, below] = await text.evaluate((it) => [it.scrollTop, it.scrollHeight - it.scrollTop - it.clientHeight]);
  assert(above > 0 && below < 5, `${above} ${below}`);
  await button(page, "Cancel task").click();
  await reaches(page, "canceled");
});
