"""Conversations of the official Python client of A2A 0.3 with the probe.

Usage: python_0_3.py CONVERSATION URL
"""

import asyncio
import sys
import uuid

import httpx
from a2a import types
from a2a.client import A2ACardResolver, AuthInterceptor, ClientConfig, ClientFactory, CredentialService
from a2a.client.errors import A2AClientJSONRPCError
from a2a.types import TaskState

# A busy machine must not fail a conversation.
PATIENCE = 90


async def connect(http, url, streaming, interceptors=None):
    card = await A2ACardResolver(http, url).get_agent_card()
    return ClientFactory(ClientConfig(streaming=streaming, httpx_client=http)).create(card, interceptors=interceptors)


async def exchange(client, content, task=None):
    """The task as the client has folded it, and the updates that it was folded from."""
    part = types.TextPart(text=content) if isinstance(content, str) else types.DataPart(data=content)
    message = types.Message(message_id=str(uuid.uuid4()), role="user", parts=[part], task_id=task and task.id)
    events = [event async for event in client.send_message(message)]
    return events[-1][0], [update for _, update in events if update]


async def send(client, content, task=None):
    return (await exchange(client, content, task))[0]


def text_of(parts):
    return "".join(part.root.text for part in parts if part.root.kind == "text")


async def greet(client):
    task = await send(client, {"skill": "greet"})
    for question, answer in [("What is your name?", "Ada"), ("How many times?", {"times": 2})]:
        assert task.status.state == TaskState.input_required, task
        assert text_of(task.status.message.parts).startswith(question), task
        task = await send(client, answer, task)
    assert task.status.state == TaskState.completed, task
    assert text_of(task.artifacts[0].parts) == "hello Ada x2", task


async def rpc(http, url, request, response_type):
    """For the methods that the SDK has types for, but no call."""
    reply = await http.post(url, json=request.model_dump(mode="json", exclude_none=True))
    return response_type.model_validate(reply.json()).result


async def card(http, url):
    read = await A2ACardResolver(http, url).get_agent_card()
    assert (read.name, read.url, read.preferred_transport) == ("probe", f"{url}/a2a", "JSONRPC"), read
    assert read.protocol_version == "0.3.0" and not read.security and not read.security_schemes, read


async def pauses(http, url):
    for streaming in (False, True):
        await greet(await connect(http, url, streaming))


async def stream(http, url):
    client = await connect(http, url, streaming=True)
    task, updates = await exchange(client, {"skill": "chunks", "count": 50})
    assert text_of(task.artifacts[0].parts) == "".join(f"{index:015}\n" for index in range(50)), task
    finals = [update.final for update in updates if update.kind == "status-update"]
    assert updates[-1].final and finals.count(True) == 1, updates
    # Long enough for a keep-alive comment, which this client's reader must pass over.
    task = await send(client, {"skill": "sleep", "ms": 2500})
    assert text_of(task.artifacts[0].parts) == "slept", task
    try:
        await send(client, "again", task)
    except A2AClientJSONRPCError as refusal:
        assert refusal.error.code == -32004, refusal
    else:
        raise AssertionError("a finished task took a message")


async def push_configs(http, url):
    client = await connect(http, url, streaming=False)
    # The task has ended, so nothing is ever sent.
    task = await send(client, "hello")
    authentication = types.PushNotificationAuthenticationInfo(schemes=["Bearer"], credentials="secret")
    config = types.PushNotificationConfig(id="one", url=f"{url}/hook", token="secret", authentication=authentication)
    made = await client.set_task_callback(
        types.TaskPushNotificationConfig(task_id=task.id, push_notification_config=config)
    )
    assert (made.task_id, made.push_notification_config.url) == (task.id, config.url), made
    assert "secret" not in made.model_dump_json(), made
    for config_id in ("one", None):
        params = types.GetTaskPushNotificationConfigParams(id=task.id, push_notification_config_id=config_id)
        assert await client.get_task_callback(params) == made

    listing = types.ListTaskPushNotificationConfigRequest(id=1, params={"id": task.id})
    deletion = types.DeleteTaskPushNotificationConfigRequest(
        id=2, params={"id": task.id, "pushNotificationConfigId": "one"}
    )
    assert await rpc(http, f"{url}/a2a", listing, types.ListTaskPushNotificationConfigSuccessResponse) == [made]
    assert await rpc(http, f"{url}/a2a", deletion, types.DeleteTaskPushNotificationConfigSuccessResponse) is None
    assert await rpc(http, f"{url}/a2a", listing, types.ListTaskPushNotificationConfigSuccessResponse) == []


class Token(CredentialService):
    async def get_credentials(self, security_scheme_name, context):
        return "token-a"


async def bearer(http, url):
    # The interceptor sends the token only if it understands the card's scheme.
    for streaming in (False, True):
        await greet(await connect(http, url, streaming, [AuthInterceptor(Token())]))


async def main(conversation, url):
    async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as http:
        await globals()[conversation](http, url)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
