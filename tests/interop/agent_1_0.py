"""An agent on the official SDK 1.x that asks one question. Its argument is the one binding that it serves."""

import socket
import sys

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from starlette.applications import Starlette


class Travel(AgentExecutor):
    async def execute(self, context, event_queue):
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            await updater.requires_input(updater.new_agent_message([new_text_part("Where to?")]))
        else:
            await updater.add_artifact([new_text_part(f"Booked: {context.get_user_input()}")])
            await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


binding = sys.argv[1]
listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
card = AgentCard(
    name="travel",
    capabilities=AgentCapabilities(streaming=True),
    supported_interfaces=[AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")],
)
handler = DefaultRequestHandler(Travel(), InMemoryTaskStore(), card)
routes = create_jsonrpc_routes(handler, "/") if binding == "JSONRPC" else create_rest_routes(handler)
print(f"listening on {url}", file=sys.stderr)
app = Starlette(routes=[*create_agent_card_routes(card), *routes])
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
