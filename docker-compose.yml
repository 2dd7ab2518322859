# Two patched ClickHouse shards and a Presto, on loopback. scripts/playground prepares the builds and starts them.

x-shard: &shard
  image: presto-sketches/clickhouse
  healthcheck:
    test: [CMD, answers, "8123", /ping, Ok]
    interval: 2s
    start_period: 60s

services:
  shard1:
    <<: *shard
    build:
      context: target/images/clickhouse
      args:
        BASE_IMAGE: ${BASE_IMAGE:-debian:trixie-slim}
    ports:
      - 127.0.0.1:${SHARD1_PORT:-8123}:8123
      - 127.0.0.1:${SHARD1_NATIVE_PORT:-9000}:9000
    volumes:
      - shard1:/var/lib/clickhouse
      - exchange:/exchange

  shard2:
    <<: *shard
    # Only for the image, which shard1 builds.
    depends_on: [shard1]
    ports:
      - 127.0.0.1:${SHARD2_PORT:-8124}:8123
    volumes:
      - shard2:/var/lib/clickhouse
      - exchange:/exchange

  presto:
    image: presto-sketches/presto
    build:
      context: target/images/presto
      args:
        BASE_IMAGE: ${BASE_IMAGE:-debian:trixie-slim}
    environment:
      JAVA_TOOL_OPTIONS: -Xmx${PRESTO_HEAP:-3G}
    ports:
      - 127.0.0.1:${PRESTO_PORT:-8080}:8080
    volumes:
      - presto:/var/lib/presto
      - exchange:/exchange
    healthcheck:
      test: [CMD, answers, "8080", /v1/cluster, '"activeWorkers":1']
      interval: 2s
      start_period: 180s

volumes:
  shard1:
  shard2:
  presto:
  # ClickHouse's file() and Presto's Hive catalog both reach this one, to hand sketches over.
  exchange:
