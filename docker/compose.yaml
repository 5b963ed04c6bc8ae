# A Postgres for development, at postgres://postgres@127.0.0.1:54320/postgres:
#
#     docker compose -f docker/compose.yaml up -d
services:
  postgres:
    image: ${PGWRIGHT_DEV_IMAGE:-postgres:18}
    command: postgres -c max_connections=300 -c max_locks_per_transaction=256
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --no-locale
      # The official images disagree on the default, which must be inside the volume.
      PGDATA: /var/lib/postgresql/pgwright
    # It asks for no password, so only this machine may reach it.
    ports:
      - 127.0.0.1:${PGWRIGHT_DEV_PORT:-54320}:5432
    shm_size: 512mb
    volumes:
      - pgwright-data:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      retries: 30

volumes:
  pgwright-data:
