// Nothing that has been entered is lost, or sent twice.

import assert from "node:assert/strict";
import {
  button, field, fill, group, hasFocus, inPause, messagesOf, output, pages, problemOf, reaches, send, shows, useToken,
} from "./actions.js";
import { pageTest } from "./browser.js";

async function addLines(page, ...skus) {
  for (const sku of skus) {
    await button(group(page, "lines"), "Add item").click();
    await field(page, "sku").last().fill(sku);
    await field(page, "count").last().fill("1");
  }
}

const skus = (page) => field(page, "sku").evaluateAll((inputs) => inputs.map((input) => input.value));

pageTest("a double click on Send, or Enter twice, starts one task", async (open) => {
  const page = await open(pages.probe);
  const messages = messagesOf(page);
  await fill(page, "echo", { text: "once" });
  await button(page, "Send").dblclick({ delay: 100 });
  assert.equal(await output(page), "once");
  await field(page, "text").fill("twice");
  await field(page, "text").pressSequentially("\n\n", { delay: 100 });
  await send(page, "echo", { text: "last" });
  await shows(page, "last");
  assert.deepEqual(messages.map(({ parts }) => parts[0].data.text), ["once", "twice", "last"]);
});

pageTest("list items are numbered, come before their buttons, and go one at a time", async (open) => {
  const page = await open(pages.shapes);
  await fill(page, "order");
  await addLines(page, "a", "b", "c");
  await field(group(page, "Item 2"), "count").press("Tab");
  await hasFocus(button(page, "Delete item 2"));
  await button(page, "Delete item 1").dblclick({ delay: 50 });
  assert.deepEqual(await skus(page), ["b", "c"]);
  assert.equal(await field(group(page, "Item 1"), "sku").inputValue(), "b");
});

pageTest("an item is added while a field keeps the focus", async (open) => {
  const page = await open(pages.shapes);
  await fill(page, "order");
  await addLines(page, "a");
  await button(group(page, "lines"), "Add item").dispatchEvent("click");
  await field(group(page, "Item 2"), "sku").fill("b");
  await field(group(page, "Item 2"), "count").fill("2");
  await button(page, "Send").click();
  assert.deepEqual(JSON.parse(await output(page)).lines, [{ sku: "a", count: 1 }, { sku: "b", count: 2 }]);
});

pageTest("an edit of the raw JSON goes into the fields, or stays raw if they cannot hold it", async (open) => {
  const page = await open(pages.shapes);
  const messages = messagesOf(page);
  const order = {
    lines: [{ sku: "tea", count: 2 }],
    parcels: [{ delivery: { by: "courier", street: "High St" }, wrapped: true }, { delivery: { by: "pickup" } }],
    sizes: { s: 1 },
  };
  await fill(page, "order", { note: "old" });
  await button(page, "Raw JSON").click();
  for (const edit of [order, { ...order, note: "" }]) {
    await field(page, "Raw JSON").fill(JSON.stringify(edit));
    await button(page, "Raw JSON").click();
    await (edit === order ? field(page, "street") : page.getByText("cannot hold exactly")).waitFor();
    await Promise.all([page.waitForResponse(/a2a$/), button(page, "Send").click()]);
    await page.locator("form[aria-busy]").waitFor({ state: "detached" });
    assert.deepEqual(messages.at(-1).parts[0].data, edit);
    if (edit === order) await button(page, "Raw JSON").click();
  }
});

pageTest("the skill and its form outlast a look at another, and a reload", async (open) => {
  const page = await open(pages.shapes);
  await fill(page, "order", { note: "kept", sizes: "{half" });
  await addLines(page, "a", "b");
  await field(page, "fallback").selectOption("post");
  await field(page, "street").fill("High St");
  await fill(page, "motto", { words: "too" });
  await fill(page, "order");
  for (let loads = 0; loads < 3; loads++) {
    const values = await Promise.all(["note", "sizes", "street"].map((name) => field(page, name).inputValue()));
    assert.deepEqual([values, await skus(page)], [["kept", "{half", "High St"], ["a", "b"]]);
    await page.reload();
  }
  await fill(page, "motto");
  assert.equal(await field(page, "words").inputValue(), "too");
});

pageTest("dates, addresses and numbers have fitting controls", async (open) => {
  const page = await open(pages.shapes, { timezoneId: "Asia/Tokyo" });
  const values = { on: "2027-02-03", at: "2027-02-03T09:30", email: "a@example.com", sum: "1.10", count: "3" };
  await fill(page, "formats", values);
  const types = await Promise.all(Object.keys(values).map((name) => field(page, name).getAttribute("type")));
  assert.deepEqual(types, ["date", "datetime-local", "email", "number", "number"]);
  await field(page, "count").pressSequentially("e");
  await button(page, "Send").click();
  assert.match(await problemOf(field(page, "count")), /not a number/);
  await button(page, "Raw JSON").click();
  const json = await field(page, "Raw JSON").inputValue();
  await field(page, "Raw JSON").fill(JSON.stringify({ ...JSON.parse(json), count: 3 }));
  await button(page, "Raw JSON").click();
  assert.equal(await field(page, "at").inputValue(), values.at);
  await button(page, "Send").click();
  assert.equal(await output(page), '["2027-02-03","2027-02-03T00:30:00Z","a@example.com","1.10",3]');
});

pageTest("files go with a call and with an answer, and a missing one is named", async (open) => {
  const page = await open(pages.probe);
  await send(page, "upper");
  await page.getByRole("alert").getByText("must be one file part of type text/plain").waitFor();
  await field(page, "file").setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("hi") });
  await button(page, "Send").click();
  await button(page, "Approve").click();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Save a.txt").click()]);
  assert.equal(Buffer.concat(await (await download.createReadStream()).toArray()).toString(), "HI");

  const scanner = await open(pages.shapes);
  const scans = [0, 300].map((size) => ({ name: "p.png", mimeType: "image/png", buffer: Buffer.alloc(size, 255) }));
  await send(scanner, "scan");
  await field(inPause(scanner), "pages").setInputFiles(scans);
  await button(scanner, "Answer").click();
  assert.equal((await output(scanner)).trim(), "300");
});

pageTest("only a token that the server accepts gets a tick", async (open) => {
  const page = await open(pages.guarded, { expectedError: /status of 401/ });
  const tick = page.locator("#sign-in.in-use");
  for (const wrong of ["wrong", "token-a…"]) {
    await useToken(page, " Bearer token-a ");
    await tick.waitFor();
    await useToken(page, wrong);
    await page.locator("#notice").getByText(/token/).waitFor();
    assert.equal(await tick.count(), 0);
  }
});

pageTest("a direct reply is shown, and each call says its skill and how it went", async (open) => {
  const page = await open(pages.shapes);
  await send(page, "direct");
  await shows(page, "at once");
  await send(page, "motto", { words: "far too long" });
  await problemOf(field(page, "words"));
  await send(page, "motto", { words: "one" });
  await reaches(page, "input required");
  const rows = await page.locator("#calls summary").allTextContents();
  assert.match(rows.join(), /motto input required.*motto refused \(-32602\).*direct replied/);
});

pageTest("backticks set code, and the chosen skill is easy to read", async (open) => {
  for (const colorScheme of ["light", "dark"]) {
    const page = await open(pages.shapes, { colorScheme });
    await fill(page, "formats");
    assert.equal(await page.locator(".lead code").textContent(), "text");
    const contrast = await button(page, "formats").evaluate((chosen) => {
      const canvas = document.createElement("canvas").getContext("2d");
      const luminance = (...layers) => {
        for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
        const linear = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => ((byte / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
      };
      const { color, backgroundColor } = getComputedStyle(chosen);
      const ratio = luminance(color) / luminance(getComputedStyle(document.body).backgroundColor, backgroundColor);
      return Math.max(ratio, 1 / ratio);
    });
    assert(contrast >= 4.5, `${colorScheme}: ${contrast}`);
  }
});
