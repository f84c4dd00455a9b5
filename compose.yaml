# Postgres, Redis, workers and the web view. docs/operations.md says how to start it.
name: oko

x-oko: &oko
  build: .
  init: true
  restart: unless-stopped
  # The declaration is readable only by its owner.
  user: "${OKO_UID:?set OKO_UID to the output of id -u}"
  volumes:
    - "${OKO_DECLARATIONS:?set OKO_DECLARATIONS to the folder of judge-provider.json}:/declared:ro"
    # Reworded questions. The default is a folder that exists and holds none.
    - "${OKO_DEFINITIONS:-$OKO_DECLARATIONS}:/oko/definitions:ro"
  # OKO_HOME. Docker would otherwise make it for the mount above, and only root could write there.
  tmpfs:
    - "/oko:uid=${OKO_UID},mode=700"
  extra_hosts:
    - "host.docker.internal:host-gateway"
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-settings: &settings
  OKO_DATABASE_URL: "postgresql://oko:${OKO_POSTGRES_PASSWORD:?set OKO_POSTGRES_PASSWORD}@postgres/oko"
  OKO_REDIS_URL: "redis://:${OKO_REDIS_PASSWORD:?set OKO_REDIS_PASSWORD}@redis/0"
  OKO_HOME: /oko
  OKO_JUDGE_PROVIDER_PATH: /declared/judge-provider.json
  OKO_JUDGE_CONCURRENCY:
  OKO_JUDGE_RPM:
  OKO_JUDGE_TPM:
  OKO_JUDGE_TIMEOUT:
  OKO_JUDGE_WAIT:
  BRAMA_URL:
  BRAMA_TOKEN:
  OKO_BRAMA_CHAT_ALIAS:
  OKO_BRAMA_DECISION_ALIAS:
  OKO_BRAMA_ALLOW_HTTP:
  OKO_MODEL_AGENT_ID:
  OKO_MODEL_AGENT_AUTH_SECRET:

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    # An error's statement and context can hold transcript text.
    command: >-
      postgres -c max_connections=200 -c default_toast_compression=lz4
      -c log_min_error_statement=panic -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: oko
      POSTGRES_PASSWORD: "${OKO_POSTGRES_PASSWORD:?set OKO_POSTGRES_PASSWORD}"
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql
    ports:
      - "127.0.0.1:${OKO_POSTGRES_PORT:-5432}:5432"
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=oko]
      interval: 5s
      retries: 12

  redis:
    image: valkey/valkey:9
    restart: unless-stopped
    # It holds nothing that cannot be rebuilt, so it has no volume.
    command: [valkey-server, --save, "", --requirepass, "${OKO_REDIS_PASSWORD:?set OKO_REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: "${OKO_REDIS_PASSWORD:?set OKO_REDIS_PASSWORD}"
    ports:
      - "127.0.0.1:${OKO_REDIS_PORT:-6379}:6379"
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s
      retries: 12

  worker:
    <<: *oko
    # Intake stays on the hosts that have the transcripts.
    command: [workers, run, --processes, "1", --queue, judge, --queue, linkage, --queue, settlement]
    environment: *settings
    stop_grace_period: 310s
    healthcheck:
      test: [CMD, oko, workers, check]
      interval: 30s
      start_period: 20s

  web:
    <<: *oko
    command: [serve, --no-workers, --host, 0.0.0.0, --port, "7717"]
    environment:
      <<: *settings
      OKO_API_TOKEN: "${OKO_API_TOKEN:?set OKO_API_TOKEN}"
    ports:
      - "127.0.0.1:${OKO_WEB_PORT:-7717}:7717"
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7717/healthz')"]
      interval: 30s
      start_period: 20s

volumes:
  postgres:
