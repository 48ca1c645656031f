# There are no default secrets. Make them once, then start as many workers as you like:
#
#   for name in FLUE_TOKEN POSTGRES_PASSWORD REDIS_PASSWORD; do echo "$name=$(openssl rand -hex 24)"; done >> .env
#   docker compose up --build --scale worker=3
#
# The two passwords go into URLs, so keep to letters and digits. MODEL and provider keys go in .env too.
# The API is on 127.0.0.1:8000, and Flower on 127.0.0.1:5555 (user flue, password FLUE_TOKEN).

name: flue-workers

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 30s

x-flue: &flue
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    FLUE_DATABASE_URL: postgresql://flue:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/flue
    FLUE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    FLUE_TOKEN: ${FLUE_TOKEN:?set it in .env}
    MODEL: # With no value, it is passed on only if it is set.
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: flue
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [ledger:/var/lib/postgresql/data]
    healthcheck:
      <<: *health
      interval: 3s
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, flue]

  # It saves nothing: the ledger is the only truth. The password comes on standard input, out of sight of ps.
  redis:
    image: redis:8
    restart: unless-stopped
    user: redis
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass $$REDISCLI_AUTH
        save ""
        END
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *health
      interval: 3s
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  api:
    <<: *flue
    command: [api, "${APP:-examples/assistant.py}", --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *health
      test: [CMD, python, ops/health.py, "http://127.0.0.1:8000/readyz"]

  worker:
    <<: *flue
    command: [worker, "${APP:-examples/assistant.py}"]
    stop_grace_period: 35s # Longer than FLUE_SHUTDOWN_GRACE, so that running tools can finish.
    healthcheck:
      <<: *health
      test: [CMD, python, ops/health.py, worker]

  beat:
    <<: *flue
    command: [beat, "${APP:-examples/assistant.py}"]
    healthcheck:
      <<: *health
      test: [CMD, python, ops/health.py, broker]

  flower:
    <<: *flue
    command: [flower, "${APP:-examples/assistant.py}", --host, 0.0.0.0, --port, "5555"]
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *health
      test: [CMD, python, ops/health.py, "http://127.0.0.1:5555/healthcheck"]

volumes:
  ledger:
