# Dissensus for a team. Its settings go in a file named .env beside this one: see docs/operations.md.
name: dissensus

x-service: &service
  restart: unless-stopped
  logging:
    driver: local

x-dissensus: &dissensus
  <<: *service
  # Each service builds its own image from the same layers, so that Compose never pulls it from a registry.
  build: .
  init: true
  # Time for a worker to requeue its running job.
  stop_grace_period: 30s
  environment:
    DATABASE_URL_FILE: /secrets/database.url
    REDIS_URL_FILE: /secrets/redis.url
    DISSENSUS_URL: ${DISSENSUS_URL:-http://127.0.0.1:${DISSENSUS_PORT:-8000}}
    DISSENSUS_BUCKET_URL: ${DISSENSUS_BUCKET_URL:-}
    DISSENSUS_HOSTS: ${DISSENSUS_HOSTS:-}
    DISSENSUS_API_RATE: ${DISSENSUS_API_RATE:-1200}
    DISSENSUS_LLM_URL: ${DISSENSUS_LLM_URL:-}
    DISSENSUS_LLM_KEY: ${DISSENSUS_LLM_KEY:-}
    DISSENSUS_LLM_TIMEOUT: ${DISSENSUS_LLM_TIMEOUT:-300}
    HF_TOKEN: ${HF_TOKEN:-}
  volumes:
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-worker: &worker
  <<: *dissensus
  healthcheck:
    test: [CMD, dissensus, doctor, --only, this-worker]
    interval: 60s
    timeout: 30s
    start_period: 30s

services:
  secrets:
    build: .
    command: [dissensus, secrets, /secrets, --database, "postgres:5432", --redis, "redis:6379"]
    volumes:
      - secrets:/secrets

  postgres:
    <<: *service
    image: postgres:17
    environment:
      POSTGRES_USER: dissensus
      POSTGRES_PASSWORD_FILE: /secrets/postgres.password
    # Parallel queries need more shared memory than Docker's default of 64 MB.
    shm_size: 256mb
    # Time for the last checkpoint, without which the next start runs crash recovery.
    stop_grace_period: 60s
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    healthcheck:
      # Over TCP, because the temporary server that initializes a database listens only on a Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dissensus]
      interval: 5s
      start_period: 60s
    depends_on:
      secrets:
        condition: service_completed_successfully

  redis:
    <<: *service
    image: redis:7
    # Persistence is disabled, because the jobs are stored in the database.
    command: [redis-server, /secrets/redis.conf, --save, ""]
    volumes:
      - secrets:/secrets:ro
    healthcheck:
      test: [CMD-SHELL, 'REDISCLI_AUTH="$$(cat /secrets/redis.password)" redis-cli ping | grep -q PONG']
      interval: 5s
    depends_on:
      secrets:
        condition: service_completed_successfully

  migrate:
    <<: *dissensus
    restart: "no"
    command: [dissensus, upgrade]
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *dissensus
    command: [dissensus, serve, --host, 0.0.0.0, --port, "8000", --no-worker]
    ports:
      - "${DISSENSUS_BIND:-127.0.0.1}:${DISSENSUS_PORT:-8000}:8000"
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/health/')"]
      interval: 15s
      start_period: 30s

  worker:
    <<: *worker
    command: [dissensus, worker, --queue, short]

  trainer:
    <<: *worker
    command: [dissensus, worker, --queue, train]
    deploy:
      # Set to 0 if GPU workers exist. Otherwise a slow CPU run delays each experiment.
      replicas: ${DISSENSUS_CPU_TRAINERS:-1}

  gpu-trainer:
    <<: *worker
    profiles: [gpu]
    command: [dissensus, worker, --queue, train]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

volumes:
  data:
  database:
  secrets:
