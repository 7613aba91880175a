"""A FastMCP server on stdio, with one tool for each way that a call can end. Its one argument is JSON."""

import json
import sys
from datetime import timedelta

import anyio
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.tasks import TaskConfig

order = json.loads(sys.argv[1])
server = FastMCP(order["name"], version="1")
AS_TASK = TaskConfig(mode="required", poll_interval=timedelta(milliseconds=100))
COUNTED = {"type": "object", "properties": {"count": {"type": "number"}}, "required": ["count"]}


@server.tool
def succeeds() -> str:
    return "done"


@server.tool
def throws() -> str:
    raise RuntimeError("it broke")


@server.tool
def returns_error() -> str:
    raise ToolError("no match")


@server.tool
def checks_arguments(count: int) -> str:
    return "done"


@server.tool(output_schema=COUNTED)
def breaks_schema():
    return {"count": "many"}


async def hang() -> str:
    await anyio.sleep_forever()


server.tool(hang, name="passes_deadline", timeout=order["deadlineMs"] / 1000)
server.tool(hang, name="outlasts_caller")
server.tool(hang, name="is_cancelled")


@server.tool
async def asks_person(context: Context) -> str:
    return (await context.elicit("Go on?", response_type=None)).action


@server.tool(task=AS_TASK)
async def task_succeeds() -> str:
    await anyio.sleep(order["taskMs"] / 1000)
    return "done"


@server.tool(task=AS_TASK)
async def task_fails() -> str:
    await anyio.sleep(order["taskMs"] / 1000)
    raise ToolError("no luck")


def trace_itself(url: str) -> None:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint=url), schedule_delay_millis=100))
    trace.set_tracer_provider(provider)


if "tracesUrl" in order:
    trace_itself(order["tracesUrl"])
server.run()
