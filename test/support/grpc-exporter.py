"""Exports one call with OpenTelemetry's gRPC exporter, which takes its settings from the environment."""

from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import SpanKind

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
attributes = {"mcp.method.name": "tools/call", "gen_ai.tool.name": "search"}
provider.get_tracer("test").start_span("call", kind=SpanKind.SERVER, attributes=attributes).end()
provider.shutdown()
