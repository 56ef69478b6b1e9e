// Joins the parts of the page, and keeps the token and the open task's id across a reload.

import { logCall } from "./calls.js";
import { Client } from "./client.js";
import { Composer } from "./composer.js";
import { byId, inputById, messageOf, onSubmit } from "./dom.js";
import { Follower } from "./follower.js";
import { isSupported } from "./json.js";
import { TaskView } from "./task.js";

// The card's own URL is not used: it may name another origin, and the token must not go there.
const { card: cardUrl = "", endpointSuffix } = document.body.dataset;
const endpoint = new URL(".", location.href).href.slice(0, -1) + endpointSuffix;
const tokenKey = `token ${endpoint}`;

const client = new Client(endpoint, cardUrl, logCall);
const follower = new Follower(client, drawSoon);
const composer = new Composer(client, follower);
const taskView = new TaskView(follower);
let isDrawDue = false;
let openId = "";

/** However many events come, the task is drawn once a frame. */
function drawSoon() {
  const id = follower.task?.id;
  if (id && id !== openId) remember(id);
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    taskView.draw();
  });
}

/** @param {string} id */
function remember(id) {
  openId = inputById("task-id").value = id;
  if (id) history.replaceState(null, "", `#${new URLSearchParams({ task: id })}`);
}

/** @param {string} id */
function openTask(id) {
  remember(id);
  return follower.open(id);
}

function openTaskOfUrl() {
  return openTask(new URLSearchParams(location.hash.slice(1)).get("task") ?? "");
}

/**
 * Shows the skills and the task as the holder of this token sees them.
 * @param {Card} card
 * @param {string} token
 */
async function useToken(card, token) {
  client.token = inputById("token").value = token;
  byId("notice").textContent = "";
  byId("sign-in").classList.toggle("in-use", token !== "");
  try {
    const isExtended = token && card.capabilities.extendedAgentCard;
    composer.list(isExtended ? await client.call("GetExtendedAgentCard", {}) : card);
  } catch (error) {
    byId("notice").textContent = messageOf(error);
    byId("sign-in").classList.remove("in-use");
    composer.list(card);
  }
  await openTaskOfUrl();
}

/** The tab's own storage, unless the browser's settings forbid it. */
function tabStorage() {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
}

async function start() {
  if (!isSupported) throw new Error("This browser would round large integers in JSON. Use a newer one.");
  const card = await client.publicCard();
  document.title = `${card.name} · Playground`;
  byId("name").textContent = card.name;
  byId("version").textContent = card.version;
  // The paragraphs at the end tell a model how to call the agent in text.
  byId("description").textContent = card.description.split("\n\n")[0];
  byId("sign-in").hidden = !card.securitySchemes;

  onSubmit(byId("sign-in"), () => {
    const token = inputById("token").value.trim();
    tabStorage()?.setItem(tokenKey, token);
    return useToken(card, token);
  });
  onSubmit(byId("open"), () => openTask(inputById("task-id").value.trim()));
  byId("cancel").onclick = () => follower.cancel();
  window.onhashchange = openTaskOfUrl;
  await useToken(card, tabStorage()?.getItem(tokenKey) ?? "");
}

start().catch((error) => (byId("notice").textContent = messageOf(error)));
