# The Python MCP servers and clients that tests run, from conda-forge. docs/development.md says how to install them.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - fastmcp=3.1
  - mcp=1.28
  - pydocket=0.18
  - opentelemetry-sdk
  - opentelemetry-exporter-otlp-proto-http
  - opentelemetry-exporter-otlp-proto-grpc
