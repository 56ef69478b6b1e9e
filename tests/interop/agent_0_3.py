"""An agent on the official SDK 0.3 that asks one question."""

import socket
import sys

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, Part, TextPart
from a2a.utils import new_task


def parts(text):
    return [Part(root=TextPart(text=text))]


class Travel(AgentExecutor):
    async def execute(self, context, event_queue):
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if context.current_task is None:
            await event_queue.enqueue_event(new_task(context.message))
            await updater.requires_input(updater.new_agent_message(parts("Where to?")), final=True)
        else:
            await updater.add_artifact(parts(f"Booked: {context.get_user_input()}"))
            await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
card = AgentCard(
    name="travel",
    description="Books a journey.",
    version="1",
    url=url,
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text"],
    default_output_modes=["text"],
    skills=[],
)
app = A2AStarletteApplication(card, DefaultRequestHandler(Travel(), InMemoryTaskStore())).build()
print(f"listening on {url}", file=sys.stderr)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
