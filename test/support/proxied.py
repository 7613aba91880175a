"""A FastMCP server that knows nothing of Tailwatch: proxied.py PORT."""
import asyncio
import sys

from fastmcp import Context, FastMCP

server = FastMCP("orders")
finished = asyncio.Event()


@server.tool
async def export(context: Context) -> str:
    await context.report_progress(1, 4, "page 1 of 4")
    await finished.wait()
    return "exported"


@server.tool
async def finish() -> str:
    finished.set()
    return "finished"


@server.tool
async def hang() -> str:
    await asyncio.Event().wait()


server.run(transport="http", host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
