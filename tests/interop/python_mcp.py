"""Conversations of the official Python client of MCP with the probe.

Usage: python python_mcp.py CONVERSATION old|new PROBE STATE URL|FOLDER
"""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

conversation, generation, probe, state, target = sys.argv[1:]
GREET = "greet", {}
responses = []
forms = []


def accept(**content):
    return ElicitResult(action="accept", content=content)


async def fill_in(_context, form):
    forms.append(form)
    return responses.pop(0)


async def converse(client, tool, arguments, *planned):
    forms.clear()
    responses.extend(planned)
    result = await client.call_tool(tool, arguments)
    assert not responses, result
    return result


async def skills(client):
    assert (client.protocol_version == "2026-07-28") == (generation == "new")
    assert (await converse(client, "add", {"a": 2, "b": 3})).structured_content == {"sum": 5}
    assert (await converse(client, "add", {"a": 2})).is_error

    greeted = await converse(client, *GREET, accept(name="Ann"), accept(times=9), accept(times=2))
    assert greeted.content[0].text == "hello Ann x2"
    assert forms[2].message.startswith("That answer was not accepted")

    declined = await converse(client, "wipe", {"target": "x"}, ElicitResult(action="decline"))
    assert declined.is_error
    assert "denied" in declined.content[0].text
    assert (await converse(client, "wipe", {"target": "x"}, accept(granted=True))).content[0].text == "wiped x"
    assert '{"target":"x"}' in forms[0].message

    drafted = await converse(client, "draft", {"text": "tea"}, accept(feedback="coffee"), accept(accept=True))
    assert drafted.content[0].text == "draft 2: coffee"
    assert "draft 1: tea" in forms[0].message

    file = {"raw": "aGk=", "mediaType": "text/plain", "filename": "hi.txt"}
    upper = (await converse(client, "upper", {"file": file}, accept(granted=True))).content[0].resource
    assert (upper.text, str(upper.uri)) == ("HI", "attachment:///hi.txt")

    assert (await converse(client, "later", {"ms": 200})).content[0].text == "woke"

    # The client checks this result against the tool's schema, though the task has not ended.
    dismissed = await converse(client, "pay", {"cents": 1}, ElicitResult(action="cancel"))
    assert dismissed.structured_content["unfinished"]["status"] == "input_required"


async def answer(client, request_state, key, response):
    return await client.session.call_tool(
        *GREET, allow_input_required=True, request_state=request_state, input_responses={key: response}
    )


async def begin_greeting(client):
    first = await client.session.call_tool(*GREET, allow_input_required=True)
    second = await answer(client, first.request_state, *first.input_requests, accept(name="Ann"))
    print(json.dumps([second.request_state, *second.input_requests]))
    if not target.startswith("http"):
        os.kill(int(Path(target, "pid").read_text()), signal.SIGKILL)


async def finish_greeting(client):
    assert (await answer(client, *json.loads(state), accept(times=2))).content[0].text == "hello Ann x2"


async def main():
    server = target
    if not target.startswith("http"):
        server = StdioServerParameters(
            command="sh",
            args=["-c", 'echo $$ > "$HOME/pid"; exec "$0" --stdio', probe],
            env={"HOME": target, "PROBE_EFFECTS": f"{target}/effects"},
        )
    async with Client(server, mode="auto" if generation == "new" else "legacy", elicitation_callback=fill_in) as client:
        await globals()[conversation](client)


asyncio.run(main())
