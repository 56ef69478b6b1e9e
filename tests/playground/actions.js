// What a user does on the page, and what they look for.

export const pages = JSON.parse(process.env.PLAYGROUND_PAGES);

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const field = (scope, name) => scope.getByLabel(new RegExp(`^${name}( optional)?$`));
export const group = (page, name) => page.getByRole("group", { name });
export const reaches = (page, state) => page.locator(`#state[data-state="${state}"]`).waitFor();
export const shows = (page, text) => page.locator("#task").getByText(text).first().waitFor();
export const hasFocus = (locator) => locator.and(locator.page().locator(":focus")).waitFor();

export async function fill(page, skill, values = {}) {
  await button(page.getByRole("navigation"), skill).click();
  for (const [name, value] of Object.entries(values)) await field(page, name).fill(value);
}

export async function send(page, skill, values) {
  await fill(page, skill, values);
  await button(page, "Send").click();
}

export async function output(page) {
  await reaches(page, "completed");
  return page.getByRole("region", { name: "Artifact output" }).locator("pre").textContent();
}

/** What a screen reader says of a field that has been refused. */
export async function problemOf(input) {
  await input.and(input.page().locator("[aria-invalid]")).waitFor();
  return input.evaluate((node) => node.ariaDescribedByElements[0].textContent);
}

/** Presses Tab for each `\t`, which the driver would insert as a character. */
export async function type(page, keys) {
  for (const key of keys) await page.keyboard.press(key === "\t" ? "Tab" : key);
}

export async function useToken(page, token) {
  await field(page, "Token").fill(token);
  await button(page, "Use token").click();
}

export const inPause = (page) => page.locator(".pause");
export const row = (page, group, text) => page.getByRole("region", { name: group }).getByRole("link", { name: text });
export const taskId = (page) => field(page, "Task id").inputValue();

/** The messages that the page sends from now on. */
export function messagesOf(page) {
  const messages = [];
  page.on("request", (request) => messages.push(...[request.postDataJSON()?.params.message ?? []].flat()));
  return messages;
}
