# Temporal on PostgreSQL, its Web UI, and the example worker with its services. For development: nothing is authenticated.
name: backstitch

x-example: &example
  build: { context: ., dockerfile: docker/Dockerfile }
  init: true
  restart: unless-stopped

services:
  postgres:
    image: postgres:16.10
    restart: unless-stopped
    environment: { POSTGRES_USER: temporal, POSTGRES_PASSWORD: temporal }
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, since the server that first sets the database up listens on a socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 30

  schema:
    image: temporalio/admin-tools:1.30.1
    depends_on: { postgres: { condition: service_healthy } }
    environment: { SQL_PASSWORD: temporal }
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d /etc/temporal/schema/postgresql/v12/$$2/versioned
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.30.1
    restart: unless-stopped
    depends_on: { schema: { condition: service_completed_successfully } }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/backstitch.yaml
    volumes: ['./docker/dynamic-config.yaml:/etc/temporal/config/dynamicconfig/backstitch.yaml:ro']
    ports: ['127.0.0.1:7233:7233']
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '7233']
      interval: 2s
      retries: 60

  namespace:
    image: temporalio/admin-tools:1.30.1
    depends_on: { temporal: { condition: service_healthy } }
    environment: { TEMPORAL_ADDRESS: 'temporal:7233' }
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        for try in $$(seq 30); do
          temporal operator search-attribute create --namespace default \
            --name BackstitchState --type Keyword --name BackstitchLabels --type KeywordList && exit 0
          temporal operator namespace create --namespace default --retention 30d || true
          sleep 2
        done
        exit 1

  ui:
    image: temporalio/ui:2.34.0
    restart: unless-stopped
    depends_on: { temporal: { condition: service_healthy } }
    environment: { TEMPORAL_ADDRESS: 'temporal:7233' }
    ports: ['127.0.0.1:8233:8080']
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8080/']
      interval: 5s
      retries: 12

  services:
    <<: *example
    command: [node, --import, tsx, examples/travel/serve.ts]
    environment: { HOST: 0.0.0.0 }
    ports: ['127.0.0.1:4000:4000']
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:4000/state')"]
      interval: 5s
      retries: 12

  worker:
    <<: *example
    depends_on:
      namespace: { condition: service_completed_successfully }
      services: { condition: service_healthy }
    environment:
      - TEMPORAL_ADDRESS=temporal:7233
      - SERVICES_URL=http://services:4000
      - DEMO_MODEL
      - ANTHROPIC_API_KEY
      - OPENAI_API_KEY
      - OPENAI_BASE_URL
    # Longer than the minute that the worker gives to calls in flight.
    stop_grace_period: 70s

volumes:
  postgres:
