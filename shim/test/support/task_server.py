"""A server of Python's `mcp` with native tasks, on stdio."""

import warnings

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

warnings.simplefilter("ignore")
server = Server("fixture", "1.2.3")
server.experimental.enable_tasks()


@server.list_tools()
async def list_tools():
    execution = types.ToolExecution(taskSupport="required")
    return [types.Tool(name=name, inputSchema={"type": "object"}, execution=execution) for name in ("render", "hang")]


@server.call_tool()
async def render(_name, args):
    ends, title = args["ends"], args.get("title", "")
    if ends == "unstarted":
        await anyio.sleep_forever()

    async def work(task):
        await task.update_status(f"Drawing {title} as {task.task_id}")
        if ends == "never":
            await anyio.sleep_forever()
        if ends == "asking":
            await task.elicit("Go on?", {"type": "object", "properties": {}})
        await anyio.sleep(args.get("ms", 0) / 1000)
        if ends == "failed":
            raise RuntimeError(f"No ink for {title}")
        return types.CallToolResult(content=[types.TextContent(type="text", text="drawn")], isError=ends == "isError")

    return await server.request_context.experimental.run_task(work)


async def main():
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


anyio.run(main)
