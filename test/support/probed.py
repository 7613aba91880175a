"""A FastMCP server on a free loopback port: probed.py TRANSPORT ENDPOINT. It prints its port, and traces every request."""
import socket
import sys

import uvicorn
from fastmcp import FastMCP
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

transport, endpoint = sys.argv[1:]
provider = TracerProvider(sampler=sampling.ALWAYS_ON)
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces")))
trace.set_tracer_provider(provider)
server = FastMCP("python")


@server.tool
def search(query: str) -> str:
    return query


app = server.http_app(transport=transport, path="/mcp")
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
