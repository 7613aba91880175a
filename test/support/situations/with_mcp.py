"""A server of Python's `mcp` on stdio, with one tool for each way that a call can end. Its one argument is JSON."""

import json
import sys

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.types import CallToolResult, TextContent, Tool, ToolExecution

order = json.loads(sys.argv[1])
server = Server(order["name"], version="1")
server.experimental.enable_tasks()

ANY = {"type": "object"}
COUNTED = {"type": "object", "properties": {"count": {"type": "number"}}, "required": ["count"]}
HANGING = ["passes_deadline", "outlasts_caller", "is_cancelled"]
TASKS = ["task_succeeds", "task_fails"]


def text(value: str, is_error: bool = False) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=value)], isError=is_error)


@server.list_tools()
async def list_tools() -> list[Tool]:
    plain = ["succeeds", "throws", "returns_error", "asks_person", *HANGING]
    return [
        *(Tool(name=name, inputSchema=ANY) for name in plain),
        *(Tool(name=name, inputSchema=ANY, execution=ToolExecution(taskSupport="required")) for name in TASKS),
        Tool(name="checks_arguments", inputSchema=COUNTED),
        Tool(name="breaks_schema", inputSchema=ANY, outputSchema=COUNTED),
    ]


@server.call_tool()
async def call_tool(name: str, arguments: dict):
    context = server.request_context
    if name in ("succeeds", "checks_arguments"):
        return text("done")
    if name == "throws":
        raise RuntimeError("it broke")
    if name == "returns_error":
        return text("no match", is_error=True)
    if name == "breaks_schema":
        return {"count": "many"}
    if name in HANGING:
        await anyio.sleep_forever()
    if name == "asks_person":
        answer = await context.session.elicit("Go on?", {**ANY, "properties": {}}, context.request_id)
        return text(answer.action)
    if name in TASKS:

        async def work(_task) -> CallToolResult:
            await anyio.sleep(order["taskMs"] / 1000)
            return text("done") if name == "task_succeeds" else text("no luck", is_error=True)

        return await context.experimental.run_task(work)
    raise ValueError(f"No such thing as {name}")


async def main() -> None:
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


anyio.run(main)
