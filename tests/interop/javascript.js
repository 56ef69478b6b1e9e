// Conversations of the official JavaScript client with the probe, over both bindings.
// Usage: node javascript.js CONVERSATION URL

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";

function request(part, taskId) {
  return SendMessageRequest.fromJSON({ message: { messageId: randomUUID(), role: "ROLE_USER", parts: [part], taskId } });
}

function textOf(parts) {
  return parts.map(({ content }) => (content.$case === "text" ? content.value : "")).join("");
}

async function streamed(client, message) {
  const payloads = [];
  for await (const { payload } of client.sendMessageStream(message)) {
    payloads.push(payload);
  }
  assert.equal(payloads[0].$case, "task");
  assert.equal(payloads.at(-1).$case, "statusUpdate");
  const artifacts = payloads.filter(({ $case }) => $case === "artifactUpdate").map(({ value }) => value.artifact);
  return { id: payloads[0].value.id, status: payloads.at(-1).value.status, artifacts };
}

const conversations = {
  async pauses(client) {
    for (const send of [(message) => client.sendMessage(message), (message) => streamed(client, message)]) {
      let task = await send(request({ data: { skill: "greet" } }));
      for (const [question, answer] of [
        [/^What is your name\?/, { text: "Ada" }],
        [/^How many times\?/, { data: { times: 2 } }],
      ]) {
        assert.equal(task.status.state, TaskState.TASK_STATE_INPUT_REQUIRED);
        assert.match(textOf(task.status.message.parts), question);
        task = await send(request(answer, task.id));
      }
      assert.equal(task.status.state, TaskState.TASK_STATE_COMPLETED);
      assert.equal(textOf(task.artifacts[0].parts), "hello Ada x2");
    }
  },

  async stream(client) {
    const chunks = await streamed(client, request({ data: { skill: "chunks", count: 50 } }));
    const expected = Array.from({ length: 50 }, (_, index) => `${String(index).padStart(15, "0")}\n`);
    assert.equal(textOf(chunks.artifacts.flatMap(({ parts }) => parts)), expected.join(""));
    // Long enough for a keep-alive comment, which this client's reader must pass over.
    const slept = await streamed(client, request({ data: { skill: "sleep", ms: 2500 } }));
    assert.equal(slept.status.state, TaskState.TASK_STATE_COMPLETED);
    await assert.rejects(streamed(client, request({ text: "again" }, slept.id)), { name: /UnsupportedOperation/ });
  },
};

const [conversation, url] = process.argv.slice(2);
for (const transport of [new JsonRpcTransportFactory(), new RestTransportFactory()]) {
  console.error(`${conversation} over ${transport.protocolName}`);
  await conversations[conversation](await new ClientFactory({ transports: [transport] }).createFromUrl(url));
}
