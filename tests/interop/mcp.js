// Conversations of the official TypeScript client of MCP with the probe.
// Usage: node mcp.js CONVERSATION old|new PROBE STATE URL|FOLDER

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [conversation, generation, probe, state, target] = process.argv.slice(2);
const isOverHttp = target.startsWith("http");
const transport = isOverHttp
  ? new StreamableHTTPClientTransport(new URL(target))
  : new StdioClientTransport({ command: probe, args: ["--stdio"], env: { HOME: target, PROBE_EFFECTS: `${target}/effects` } });
const tasks = new TasksClientExtension();
const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: generation === "new" ? "auto" : "legacy" },
    extensions: conversation === "task" ? [tasks] : [],
  },
);

const accept = (content) => ({ action: "accept", content });
const textOf = (result) => result.content[0].text;
let forms = [];

async function converse(name, args, ...responses) {
  forms = [];
  client.setRequestHandler("elicitation/create", async ({ params }) => responses[forms.push(params) - 1]);
  const result = await client.callTool({ name, arguments: args });
  assert.equal(forms.length, responses.length);
  return result;
}

function greet(asking, response) {
  const again = asking && { requestState: asking.requestState, inputResponses: { [Object.keys(asking.inputRequests)[0]]: response } };
  return client.request({ method: "tools/call", params: { name: "greet", arguments: {}, ...again } }, { allowInputRequired: true });
}

const conversations = {
  async skills() {
    assert.equal(client.getNegotiatedProtocolVersion() === "2026-07-28", generation === "new");
    // From now on the client checks each result against its tool's schema.
    await client.listTools();
    assert.deepEqual((await converse("add", { a: 2, b: 3 })).structuredContent, { sum: 5 });
    assert.ok((await converse("add", { a: 2 })).isError);

    assert.equal(textOf(await converse("greet", {}, accept({ name: "Ann" }), accept({ times: 2 }))), "hello Ann x2");

    const declined = await converse("wipe", { target: "x" }, { action: "decline" });
    assert.ok(declined.isError && textOf(declined).includes("denied"));
    assert.equal(textOf(await converse("wipe", { target: "x" }, accept({ granted: true }))), "wiped x");
    assert.ok(forms[0].message.includes('{"target":"x"}'));

    const drafted = await converse("draft", { text: "tea" }, accept({ feedback: "coffee" }), accept({ accept: true }));
    assert.equal(textOf(drafted), "draft 2: coffee");
    assert.ok(forms[0].message.includes("draft 1: tea"));

    const file = { text: "hi", mediaType: "text/plain", filename: "hi.txt" };
    const { resource } = (await converse("upper", { file }, accept({ granted: true }))).content[0];
    assert.deepEqual(resource, { uri: "attachment:///hi.txt", mimeType: "text/plain", text: "HI" });

    assert.equal(textOf(await converse("later", { ms: 200 })), "woke");

    const dismissed = await converse("pay", { cents: 1 }, { action: "cancel" });
    assert.equal(dismissed.structuredContent.unfinished.status, "input_required");
  },

  async begin_greeting() {
    console.log(JSON.stringify(await greet(await greet(), accept({ name: "Ann" }))));
    if (!isOverHttp) {
      process.kill(transport.pid, "SIGKILL");
    }
  },

  async finish_greeting() {
    assert.equal(textOf(await greet(JSON.parse(state), accept({ times: 2 }))), "hello Ann x2");
  },

  async task() {
    const { task } = await tasks.callTool({ name: "later", arguments: { ms: 2000 } });
    assert.equal(textOf((await tasks.waitFor(task.taskId)).result), "woke");
  },
};

await client.connect(transport);
await conversations[conversation]();
await client.close();
