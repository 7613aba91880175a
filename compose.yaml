# Untested in Docker: see docs/operations.md.
services:
  tailwatch:
    build: .
    restart: unless-stopped
    # It drains for up to 15 s.
    stop_grace_period: 20s
    # It speaks plain HTTP, so other machines should come through a proxy.
    # Docker refuses to start if a Collector has port 4317: then name another in TAILWATCH_GRPC_HOST_PORT.
    ports: ['127.0.0.1:4318:4318', '127.0.0.1:${TAILWATCH_GRPC_HOST_PORT:-4317}:4317']
    environment:
      DATABASE_URL: postgres://tailwatch@postgres/tailwatch
      # Apart from the URL, so that any character will do.
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
      # Tailwatch refuses to start with neither this nor single sign-on.
      TAILWATCH_ADMIN_PASSWORD: ${TAILWATCH_ADMIN_PASSWORD:-}
      TAILWATCH_PUBLIC_URL: ${TAILWATCH_PUBLIC_URL:-http://localhost:4318}
      # These are passed on if they are set: see docs/configuration.md.
      TAILWATCH_RETENTION:
      TAILWATCH_DISK_SIZE:
      TAILWATCH_WEBHOOK_URL:
      TAILWATCH_WEBHOOK_SECRET:
      TAILWATCH_HEARTBEAT_URL:
      TAILWATCH_LOG_LEVEL:
      TAILWATCH_TRACE_LINK:
      TAILWATCH_TRACE_ENDPOINT:
      TAILWATCH_OIDC_ISSUER:
      TAILWATCH_OIDC_CLIENT_ID:
      TAILWATCH_OIDC_CLIENT_SECRET:
      TAILWATCH_OIDC_ADMINS:
      TAILWATCH_OIDC_RESPONDERS:
      TAILWATCH_OIDC_VIEWERS:
      TAILWATCH_OIDC_GROUPS_CLAIM:
      TAILWATCH_OIDC_SCOPES:
      TAILWATCH_SESSION_HOURS:
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: tailwatch
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for Postgres}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      test: ['CMD', 'pg_isready', '--host', '127.0.0.1', '--username', 'tailwatch']
      interval: 5s

volumes:
  postgres:
