# A Citus coordinator with two workers, at postgres://postgres@127.0.0.1:54330/postgres:
#
#     docker compose -f docker/citus.yaml up -d --wait
x-node: &node
  image: ${PGWRIGHT_CITUS_IMAGE:-citusdata/citus:14.0}
  environment:
    POSTGRES_HOST_AUTH_METHOD: trust
  healthcheck:
    # The server that initializes the data takes no TCP connections, so this waits for the real one.
    test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
    interval: 2s
    retries: 30

services:
  coordinator:
    <<: *node
    # It asks for no password, so only this machine may reach it.
    ports:
      - 127.0.0.1:${PGWRIGHT_CITUS_PORT:-54330}:5432
    depends_on:
      worker1: { condition: service_healthy }
      worker2: { condition: service_healthy }
    # It is healthy once the workers have joined. Joining twice changes nothing.
    healthcheck:
      test:
        - CMD
        - psql
        - --host=127.0.0.1
        - --username=postgres
        - --command=SELECT citus_set_coordinator_host('coordinator', 5432) WHERE NOT EXISTS (SELECT FROM pg_dist_node)
        - --command=SELECT citus_add_node(name, 5432) FROM unnest('{worker1,worker2}'::text[]) name WHERE name NOT IN (SELECT nodename FROM pg_dist_node)
      interval: 5s
      retries: 30
  worker1: *node
  worker2: *node
