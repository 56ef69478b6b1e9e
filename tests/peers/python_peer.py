"""An echo agent on the official Python SDK with its memory store, served by uvloop and httptools."""

import socket
import sys

import uvicorn
from a2a.helpers import new_text_artifact
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCard, Task, TaskState, TaskStatus
from starlette.applications import Starlette


class Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        task = Task(
            id=context.task_id,
            context_id=context.context_id,
            status=TaskStatus(state=TaskState.TASK_STATE_COMPLETED),
            artifacts=[new_text_artifact("output", context.get_user_input())],
            history=[context.message],
        )
        await event_queue.enqueue_event(task)

    async def cancel(self, context, event_queue):
        raise NotImplementedError


handler = DefaultRequestHandler(Echo(), InMemoryTaskStore(), AgentCard(name="echo"))
app = Starlette(routes=create_jsonrpc_routes(handler, "/a2a"))
listener = socket.create_server(("127.0.0.1", 0))
print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}/", file=sys.stderr)
config = uvicorn.Config(app, loop="uvloop", http="httptools", log_level="error")
uvicorn.Server(config).run([listener])
