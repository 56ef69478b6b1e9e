// Forms, pauses and streams, on one page.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import {
  button, field, fill, group, hasFocus, output, pages, problemOf, reaches, send, shows, type, useToken,
} from "./actions.js";
import { pageTest } from "./browser.js";

pageTest("a form runs its skill wherever the page is mounted", async (open) => {
  for (const url of pages.mounted) {
    const page = await open(url);
    await send(page, "add", { a: "2", b: "3" });
    assert.deepEqual(JSON.parse(await output(page)), { sum: 5 }, url);
    assert.match(await page.getByRole("table", { name: "Evidence" }).innerText(), /run\s+ok/);
    await page.close();
  }
});

pageTest("bad values are refused beside their fields", async (open) => {
  const page = await open(pages.probe);
  await send(page, "add", { a: "2.5" });
  assert.match(await problemOf(field(page, "a")), /integer/);
  assert.equal(await problemOf(field(page, "b")), "is required");
  await hasFocus(field(page, "a"));
  await send(page, "add", { a: "2", b: "0" });
  assert.deepEqual(JSON.parse(await output(page)), { sum: 2 });
  assert.equal(await page.locator("[aria-invalid], .violation").count(), 0);
});

pageTest("large integers keep every digit, in fields and in raw JSON", async (open) => {
  const page = await open(pages.probe);
  await send(page, "add", { a: "9007199254740993", b: "2" });
  assert.match(await output(page), /"sum": 9007199254740995\n/);
  await button(page, "Raw JSON").click();
  assert.match(await field(page, "Raw JSON").inputValue(), /"a": 9007199254740993,/);
  await field(page, "Raw JSON").fill("{");
  await button(page, "Send").click();
  await page.getByText("This is not JSON").waitFor();
  await field(page, "Raw JSON").fill('{"a": -9223372036854775807, "b": 2}');
  await button(page, "Send").click();
  await shows(page, '"sum": -9223372036854775805');
});

pageTest("lists, variants and maps are sent as entered, and empty optional fields are left out", async (open) => {
  const page = await open(pages.shapes);
  const sent = async () => {
    const [request] = await Promise.all([page.waitForRequest(/a2a$/), button(page, "Send").click()]);
    return request.postDataJSON().params.message.parts[0].data;
  };
  await fill(page, "order");
  assert.deepEqual(await sent(), { lines: [] });
  await reaches(page, "completed");

  for (const [sku, count] of [["gone", "1"], ["tea", "2"], ["mug", "0"]]) {
    await button(group(page, "lines"), "Add item").click();
    await type(page, `${sku}\t${count}`);
  }
  await button(group(page, "lines"), "Delete item 1").click();
  await button(group(page, "parcels"), "Add item").click();
  await field(page, "delivery").selectOption("courier");
  await field(page, "street").fill("High St");
  await field(page, "wrapped").selectOption("false");
  await button(group(page, "parcels"), "Add item").click();
  await field(page, "fallback").selectOption("pickup");
  await field(page, "sizes").fill('{"s": 1');
  await button(page, "Send").click();
  assert.match(await problemOf(field(page, "sizes")), /not JSON/);
  await field(page, "sizes").fill('{"s": 1}');
  assert.deepEqual(await sent(), {
    lines: [{ sku: "tea", count: 2 }, { sku: "mug", count: 0 }],
    parcels: [{ delivery: { by: "courier", street: "High St" }, wrapped: false }, { delivery: { by: "pickup" } }],
    fallback: { by: "pickup" },
    sizes: { s: 1 },
  });
  assert.match(await problemOf(field(page, "count").last()), /minimum of 1/);
});

pageTest("questions are answered by keyboard alone, and a bad answer keeps its form", async (open) => {
  const page = await open(pages.probe);
  const greet = button(page, "greet");
  for (let presses = 0; !(await greet.evaluate((node) => node === document.activeElement)); presses++) {
    assert(presses < 20, "Tab does not reach the skill");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  await hasFocus(page.getByRole("heading", { name: "Input needed" }));
  await type(page, "\tAda\n");
  await field(page, "times").waitFor();
  await type(page, "\t\n");
  assert.equal(await problemOf(field(page, "times")), "is required");
  await type(page, "9\n");
  await page.getByText("maximum of 5").waitFor();
  assert.match(await problemOf(field(page, "times")), /maximum of 5/);
  await page.keyboard.press("Backspace");
  await type(page, "2\n");
  assert.equal(await output(page), "hello Ada x2");
  await hasFocus(page.getByRole("heading", { name: "Task" }));
});

pageTest("a person approves after a reload, denies, and cancels", async (open) => {
  const page = await open(pages.probe);
  await send(page, "sign", { target: "lease" });
  await reaches(page, "input required");
  await page.reload();
  await button(page, "Approve").click();
  assert.equal(await output(page), "signed lease");

  await send(page, "sign", { target: "will" });
  // Enter in the reason must not approve.
  await field(page, "reason").pressSequentially("not today\n");
  await button(page, "Deny").click();
  await reaches(page, "rejected");
  assert.match(await page.locator("#status").innerText(), /denied.*not today/s);

  await send(page, "sign", { target: "deed" });
  await reaches(page, "input required");
  await button(page, "Cancel task").click();
  await reaches(page, "canceled");
  assert.equal(await button(page, "Approve").count(), 0);
});

pageTest("the second click of a double click answers nothing", async (open) => {
  const page = await open(pages.probe);
  await send(page, "wipe", { target: "disk" });
  await button(page, "Approve").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await button(page, "Deny").click();
  await reaches(page, "rejected");
});

pageTest("a draft is revised and accepted", async (open) => {
  const page = await open(pages.shapes);
  await send(page, "motto", { words: "one" });
  await button(page, "Revise").click();
  await shows(page, "does not say what to change");
  await field(page, "feedback").fill("far too long");
  await button(page, "Revise").click();
  assert.match(await problemOf(field(page, "feedback")), /longer than 5/);
  await field(page, "feedback").fill("two");
  await button(page, "Revise").click();
  await page.locator(".pause").getByText("two").waitFor();
  await button(page, "Accept").click();
  assert.equal(await output(page), "two");
});

pageTest("a pause that needs no answer is continued", async (open) => {
  const page = await open(pages.shapes);
  await send(page, "link");
  await shows(page, "Sign in to the bank first.");
  await button(page, "Continue").click();
  assert.equal(await output(page), "linked");
});

pageTest("markup from the agent or the caller is shown as text", async (open) => {
  const page = await open(pages.shapes);
  await fill(page, "markup");
  await button(page, "Add item").click();
  await field(page, "Item 1").selectOption("<i>loud</i>");
  await button(page, "Send").click();
  await shows(page, "<h1>Sure?</h1>");
  await field(page, "text").fill("<svg onload=alert(1)>");
  await button(page, "Answer").click();
  assert.equal(await output(page), '<svg onload=alert(1)> {"<b>a/b</b>":["<i>loud</i>"]}');
  const text = await page.locator("body").innerText();
  for (const markup of [
    '<script>alert("agent")</script>',
    '<img src=x onerror=alert("skill")>',
    "<img src=x onerror=alert(1)> {{ value }}",
    "<b>a/b</b>\n",
  ]) {
    assert(text.includes(markup), markup);
  }
  assert.equal(await page.locator("body script, main :is(img, svg, h1)").count(), 0);
});

pageTest("prose is sent as text, and goes on in the same context", async (open) => {
  const page = await open(pages.probe);
  await send(page, "Write a message", { Text: "first" });
  assert.equal(await output(page), "first");
  const [request] = await Promise.all([page.waitForRequest(/a2a$/), send(page, "Write a message", { Text: "next" })]);
  const { parts, contextId } = request.postDataJSON().params.message;
  assert.deepEqual(parts, [{ text: "next" }]);
  assert(contextId);
});

pageTest("an approver opens a task by its id, and the owner sees the result", async (open) => {
  const owner = await open(pages.guarded);
  await useToken(owner, "token-a");
  await send(owner, "release", { target: "v1" });
  await shows(owner, "This is for a holder of approve.");
  await owner.reload();
  await reaches(owner, "input required");

  const approver = await open(pages.guarded);
  await useToken(approver, "token-c");
  await field(approver, "Task id").fill(await field(owner, "Task id").inputValue());
  await button(approver, "Open").click();
  await button(approver, "Approve").click();
  assert.equal(await output(owner), "released v1");
  assert.match(await owner.getByRole("table").innerText(), /approval\s+ok\s+c/);
  assert.doesNotMatch(owner.url() + (await owner.content()), /token-a/);
  assert.deepEqual(await owner.context().storageState(), { cookies: [], origins: [] });
});

pageTest("an approver sees who asks and for what, and can lower the sum", async (open) => {
  const owner = await open(pages.guarded);
  await useToken(owner, "token-a");
  await send(owner, "order", { cents: "700" });
  await reaches(owner, "input required");

  const approver = await open(pages.guarded);
  await useToken(approver, "token-c");
  await field(approver, "Task id").fill(await field(owner, "Task id").inputValue());
  await button(approver, "Open").click();
  await shows(approver, '"a" asks');
  await shows(approver, '"cents": 700');
  await field(approver.locator(".pause"), "cents").fill("650");
  await button(approver, "Approve").click();
  await owner.locator(".pause").getByText('"cents": 650').waitFor();
});

pageTest("a token brings the extended card, and a wrong one is reported", async (open) => {
  const page = await open(pages.extended, { expectedError: /status of 401/ });
  await useToken(page, "wrong");
  await page.locator("#notice").waitFor();
  assert.equal(await button(page, "audit").count(), 0);
  await useToken(page, "token-admin");
  await send(page, "audit");
  assert.equal(await output(page), "audited");
});

pageTest("a copied command runs in a shell, and holds no token", async (open) => {
  const page = await open(pages.guarded);
  const text = `it's "$HOME" \`id\` \\ !\nsecond line`;
  await useToken(page, "token-a");
  await fill(page, "echo", { text });
  await button(page, "Copy as curl").click();
  await button(page, "Copied").waitFor();
  const command = await page.evaluate(() => navigator.clipboard.readText());
  assert.doesNotMatch(command, /token-a/);
  const { stdout } = await promisify(execFile)("sh", ["-c", command], { env: { ...process.env, TOKEN: "token-a" } });
  assert(stdout.includes(JSON.stringify(text)) && stdout.includes("TASK_STATE_COMPLETED"), stdout);
});

pageTest("chunks show as they come, and 100,000 leave the page small and whole", async (open) => {
  const page = await open(pages.probe);
  await send(page, "chunks", { count: "100000", delay_ms: "50" });
  await shows(page, "000000000000001");
  await button(page, "Cancel task").click();
  await reaches(page, "canceled");

  await send(page, "chunks", { count: "100000", delay_ms: "" });
  await reaches(page, "completed");
  await shows(page, "000000000099999");
  assert((await page.content()).length < 100_000);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Save all").click()]);
  const expected = Array.from({ length: 100_000 }, (_, index) => `${String(index).padStart(15, "0")}\n`).join("");
  assert((await readFile(await download.path(), "utf8")) === expected, "the saved artifact differs");
});

pageTest("nothing overflows a narrow screen", async (open) => {
  const page = await open(pages.guarded, { viewport: { width: 320, height: 640 }, colorScheme: "dark" });
  await useToken(page, "token-a");
  await send(page, "wipe", { target: "x".repeat(300) });
  await button(page, "Approve").waitFor();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  await button(page, "Approve").click();
  assert.match(await output(page), /^wiped x+$/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
});
