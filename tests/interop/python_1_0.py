"""Conversations of the official Python client of A2A 1.0 with the probe.

Usage: python_1_0.py CONVERSATION URL [ARGUMENT...]. Each is held over both bindings, blocking and streaming.
"""

import asyncio
import sys
import uuid
from dataclasses import dataclass

import httpx
from a2a.client import (
    A2ACardResolver,
    A2AClientError,
    AuthInterceptor,
    Client,
    ClientConfig,
    CredentialService,
    create_client,
)
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
    StreamResponse,
    SubscribeToTaskRequest,
    Task,
    TaskState,
)
from a2a.utils.errors import InvalidParamsError, TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError
from google.protobuf.json_format import MessageToDict, ParseDict

MODES = [(binding, streaming) for binding in ("JSONRPC", "HTTP+JSON") for streaming in (False, True)]
# A busy machine must not fail a conversation that is not about time.
PATIENCE = 90


@dataclass
class Peer:
    url: str
    binding: str
    streaming: bool
    arguments: list[str]
    client: Client | None = None

    async def connect(self, interceptors=None, **http_options):
        async def check_binding(request):
            path = request.url.path
            assert "well-known" in path or path.startswith("/a2a/rest/") == (self.binding == "HTTP+JSON"), path

        config = ClientConfig(
            streaming=self.streaming,
            supported_protocol_bindings=[self.binding],
            httpx_client=httpx.AsyncClient(trust_env=False, event_hooks={"request": [check_binding]}, **http_options),
        )
        await self.close()
        self.client = await create_client(self.url, config, interceptors)

    async def close(self):
        if self.client:
            await self.client.close()

    async def card(self):
        async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as http:
            return await A2ACardResolver(http, self.url).get_agent_card()

    async def send(self, parts, task_id=""):
        message = Message(message_id=str(uuid.uuid4()), role=Role.ROLE_USER, parts=parts, task_id=task_id)
        events = [event async for event in self.client.send_message(SendMessageRequest(message=message))]
        assert self.streaming or len(events) == 1, events
        return fold(events)

    async def call(self, skill, **arguments):
        return await self.send([ParseDict({"data": {"skill": skill, **arguments}}, Part())])

    async def answer(self, task, text):
        return await self.send([Part(text=text)], task.id)


def fold(events: list[StreamResponse]) -> Task:
    """The task as a reader of its stream knows it."""
    assert events[0].HasField("task"), events
    task = events[0].task
    for event in events[1:]:
        if event.HasField("status_update"):
            task.status.CopyFrom(event.status_update.status)
            task.metadata.CopyFrom(event.status_update.metadata)
            continue
        assert event.HasField("artifact_update"), event
        new = event.artifact_update.artifact
        known = next((artifact for artifact in task.artifacts if artifact.artifact_id == new.artifact_id), None)
        if event.artifact_update.append:
            known.parts.extend(new.parts)
        else:
            (task.artifacts.add() if known is None else known).CopyFrom(new)
    return task


def expect(task, state, **artifacts):
    assert TaskState.Name(task.status.state) == f"TASK_STATE_{state}", task
    texts = {artifact.name: "".join(part.text for part in artifact.parts) for artifact in task.artifacts}
    assert texts == artifacts, task


def says(task):
    return task.status.message.parts[-1].text


async def raises(kind, call):
    try:
        result = await call
    except kind as error:
        return error
    raise AssertionError(f"expected {kind.__name__}, got {result}")


async def card(peer):
    read = await peer.card()
    assert read.name == "probe" and read.capabilities.streaming, read
    assert {"add", "greet", "wipe"} <= {skill.id for skill in read.skills}, read
    schemas = MessageToDict(read.capabilities.extensions[0].params)["schemas"]
    by_type = {entry["mediaType"]: entry["schema"] for entry in schemas}
    assert by_type["application/vnd.probe.add.input+json"]["required"] == ["a", "b"], by_type


async def add(peer):
    # The client holds every number as a float, so these go out as 2.0 and 3.0.
    task = await peer.call("add", a=2, b=3)
    expect(task, "COMPLETED", output='{"sum":5}\n')
    assert MessageToDict(task.artifacts[0].parts[1].data) == {"sum": 5}, task
    listed = await peer.client.list_tasks(ListTasksRequest(context_id=task.context_id, include_artifacts=True))
    assert [(each.id, each.artifacts) for each in listed.tasks] == [(task.id, task.artifacts)], listed


async def begin_greeting(peer):
    task = await peer.call("greet")
    expect(task, "INPUT_REQUIRED")
    assert says(task).startswith("What is your name?"), task
    task = await peer.answer(task, "Ada")
    expect(task, "INPUT_REQUIRED")
    print(task.id)


async def finish_greeting(peer):
    task = await peer.client.get_task(GetTaskRequest(id=peer.arguments.pop(0)))
    assert says(task).startswith("How many times?"), task
    expect(await peer.answer(task, "3"), "COMPLETED", output="hello Ada x3")


async def grant(peer):
    task = await peer.call("wipe", target="disk")
    expect(task, "INPUT_REQUIRED")
    assert task.status.message.metadata["reason"] == "approval", task
    answer = ParseDict({"data": {"granted": True}}, Part())
    expect(await peer.send([answer], task.id), "COMPLETED", output="wiped disk")


async def deny(peer):
    task = await peer.answer(await peer.call("wipe", target="disk"), "no")
    expect(task, "REJECTED")
    assert task.metadata["error"]["code"] == "denied", task


async def chunks(peer):
    task = await peer.call("chunks", count=200)
    expect(task, "COMPLETED", chunks="".join(f"{index:015}\n" for index in range(200)))


async def review(peer):
    task = await peer.call("draft", text="long")
    expect(task, "INPUT_REQUIRED", output="draft 1: long")
    task = await peer.answer(task, "short")
    expect(task, "INPUT_REQUIRED", output="draft 2: short")
    expect(await peer.send([], task.id), "COMPLETED", output="draft 2: short")


async def errors(peer):
    task = await peer.call("fail", how="public")
    expect(task, "FAILED")
    assert task.metadata["error"]["code"] == "refused" and says(task) == task.metadata["error"]["message"], task
    await raises(UnsupportedOperationError, peer.answer(task, "again"))
    await raises(TaskNotCancelableError, peer.client.cancel_task(CancelTaskRequest(id=task.id)))
    await raises(TaskNotFoundError, peer.client.get_task(GetTaskRequest(id="no-such-task")))
    error = await raises(InvalidParamsError, peer.call("add", a=1))
    assert "`b`" in str(error), error


async def subscribe(peer):
    if not peer.streaming:
        return
    task = await peer.call("greet")
    stream = peer.client.subscribe(SubscribeToTaskRequest(id=task.id))
    first = await anext(stream)
    expect(await peer.client.cancel_task(CancelTaskRequest(id=task.id)), "CANCELED")
    expect(fold([first] + [event async for event in stream]), "CANCELED")


async def files(peer):
    sent = Part(raw="Grüße\n".encode() * 500, media_type="text/plain", filename="a b.txt")
    task = await peer.send([ParseDict({"data": {"skill": "upper"}}, Part()), sent])
    expect(task, "INPUT_REQUIRED")
    [[got]] = [artifact.parts for artifact in (await peer.answer(task, "yes")).artifacts]
    assert got == Part(raw="GRÜSSE\n".encode() * 500, media_type="text/plain", filename="a b.txt"), got
    error = await raises(InvalidParamsError, peer.call("upper"))
    assert "`file`" in str(error), error


async def silence(peer):
    if peer.streaming:
        # With its default timeout, the client gives up after five seconds without a byte.
        await peer.connect()
        expect(await peer.call("sleep", ms=6500), "COMPLETED", output="slept")


class Token(CredentialService):
    async def get_credentials(self, security_scheme_name, context):
        return "token-a"


async def bearer(peer):
    error = await raises(A2AClientError, peer.call("add", a=1, b=1))
    assert "401" in str(error), error
    # The interceptor sends the token only if it understands the card's scheme.
    await peer.connect([AuthInterceptor(Token())], timeout=PATIENCE)
    await grant(peer)


async def main(conversation, url, *arguments):
    arguments = list(arguments)
    for binding, streaming in MODES:
        print(f"{conversation} over {binding}, streaming={streaming}", file=sys.stderr)
        peer = Peer(url, binding, streaming, arguments)
        await peer.connect(timeout=PATIENCE)
        await globals()[conversation](peer)
        await peer.close()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
