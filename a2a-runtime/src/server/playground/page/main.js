// Joins the parts of the page. The open task's id is in the URL, so a reload and the Back button keep to it.

import { logCall } from "./calls.js";
import { Client } from "./client.js";
import { Composer } from "./composer.js";
import { byId, inputById, messageOf, onSubmit } from "./dom.js";
import { Follower } from "./follower.js";
import { isSupported } from "./json.js";
import { TaskList } from "./list.js";
import { keptInTab } from "./storage.js";
import { TaskView } from "./task.js";
import { words } from "./words.js";

// The card's own URL is not used: it may name another origin, and the token must not go there.
const { card: cardUrl = "", endpointSuffix } = document.body.dataset;
const endpoint = new URL(".", location.href).href.slice(0, -1) + endpointSuffix;
/** @type {Kept<string>} */
const savedToken = keptInTab("token");

const client = new Client(endpoint, cardUrl, logCall, showToken);
const follower = new Follower(client, drawSoon);
const composer = new Composer(client, follower);
const taskView = new TaskView(follower, (taskId, skillId) => composer.replayOf(taskId, skillId));
const taskList = new TaskList(client, openTask);
let isDrawDue = false;

/** However many events come, the task is drawn once a frame. */
function drawSoon() {
  if (follower.task) goTo(follower.task.id);
  taskList.note(follower.task);
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    taskView.draw();
  });
}

function idInUrl() {
  return new URLSearchParams(location.hash.slice(1)).get("task") ?? "";
}

/** @param {string} id */
function goTo(id) {
  if (id.toLowerCase() === idInUrl().toLowerCase()) return;
  inputById("task-id").value = id;
  history.pushState(null, "", id ? `#${new URLSearchParams({ task: id })}` : location.pathname);
}

/** @param {string} id */
function openTask(id) {
  goTo(id);
  follower.open(id);
  byId("task-title").focus({ preventScroll: true });
  byId("task").scrollIntoView({ block: "nearest" });
}

function openTaskOfUrl() {
  follower.open((inputById("task-id").value = idInUrl()));
}

/** @param {boolean} isAccepted */
function showToken(isAccepted) {
  byId("sign-in").classList.toggle("in-use", isAccepted);
}

/**
 * Shows the skills and the tasks as the holder of this token sees them.
 * @param {Card} card
 * @param {string} token
 */
async function useToken(card, token) {
  client.token = inputById("token").value = token;
  byId("notice").textContent = "";
  showToken(false);
  let own = card;
  try {
    if (token && card.capabilities.extendedAgentCard) own = await client.call("GetExtendedAgentCard", {});
    else if (token) await client.poll("ListTasks", { pageSize: 1, historyLength: 0 });
  } catch (error) {
    byId("notice").textContent = messageOf(error);
  }
  composer.list(own);
  openTaskOfUrl();
  void taskList.restart();
}

async function start() {
  if (!isSupported) throw new Error("This browser would round large integers in JSON. Use a newer one.");
  const card = await client.publicCard();
  document.title = `${card.name} · Playground`;
  byId("name").textContent = card.name;
  byId("version").textContent = card.version;
  // The paragraphs at the end tell a model how to call the agent in text.
  byId("description").append(...words(card.description.split("\n\n")[0]));
  byId("sign-in").hidden = !client.takesToken;

  onSubmit(byId("sign-in"), () => {
    const token = inputById("token").value.trim().replace(/^bearer\s+/i, "");
    savedToken.set(token);
    return useToken(card, token);
  });
  onSubmit(byId("open"), async () => openTask(inputById("task-id").value.trim()));
  byId("cancel").onclick = () => follower.cancel();
  window.onpopstate = openTaskOfUrl;
  await useToken(card, savedToken.get() ?? "");
}

start().catch((error) => (byId("notice").textContent = messageOf(error)));
