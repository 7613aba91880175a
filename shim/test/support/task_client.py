"""Runs jobs of the test server as tasks, with FastMCP's client and with the `mcp` session under it."""

import asyncio
import json
import sys

from fastmcp import Client
from mcp.types import CallToolResult


async def main():
    async with Client(sys.argv[1]) as client:
        seen = {}
        task = await client.call_tool("start_song", {}, task=True)
        seen["fastmcp"] = (await task.result()).structured_content["result"]

        tasks = client.session.experimental
        task_id = (await tasks.call_tool_as_task("start_song", {})).task.taskId
        async for _ in tasks.poll_task(task_id):
            pass
        seen["mcp"] = (await tasks.get_task_result(task_id, CallToolResult)).structuredContent["result"]
        seen["listed"] = len((await tasks.list_tasks()).tasks)

        task_id = (await tasks.call_tool_as_task("start_task", {"gate": "g"})).task.taskId
        seen["cancelled"] = (await tasks.cancel_task(task_id)).status
        print(json.dumps(seen))


asyncio.run(main())
