# Untested in Docker: see docs/operations.md.
FROM node:24-slim AS build
WORKDIR /app
COPY . .
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund \
  && npm run build \
  && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
  && rm -rf .next/cache

FROM node:24-slim
COPY --from=build /app /app
RUN ln -s /app/dist/cli/main.js /usr/local/bin/tailwatch && install -d -o node -g node /data
# Where the embedded database lives, unless DATABASE_URL is set.
ENV XDG_DATA_HOME=/data
VOLUME /data
USER node
EXPOSE 4317 4318
HEALTHCHECK --start-period=30s CMD ["node", "-e", "fetch('http://127.0.0.1:4318/api/health').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["tailwatch"]
CMD ["--host", "0.0.0.0"]
