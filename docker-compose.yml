# Two patched ClickHouse shards, a replica of the first, ZooKeeper and a Presto, on loopback: docker compose up
#
#   Service   Port                                To change it, set
#   shard1    8123, and 9000 for native clients   SHARD1_PORT, SHARD1_NATIVE_PORT
#   replica   8125                                REPLICA_PORT
#   shard2    8124                                SHARD2_PORT
#   presto    8080                                PRESTO_PORT
#
# The cluster `replicated` has all three servers. The cluster `shards` has the two shards, for tables that are not replicated.
# BACKUP … TO File('name') writes to /exchange/backups, which they share. Presto has the catalogs tpch, memory and hive.
#
# The build pulls three images, which BASE_IMAGE, RUST_IMAGE and CONDA_IMAGE replace.

x-images: &images
  BASE_IMAGE: ${BASE_IMAGE:-debian:trixie-slim}

x-clickhouse: &clickhouse
  image: presto-sketches/clickhouse
  pull_policy: never
  healthcheck:
    test: [CMD, answers, "8123", /ping, Ok]
    interval: 2s
    start_period: 60s

services:
  zookeeper:
    image: presto-sketches/zookeeper
    pull_policy: never
    build:
      context: docker/zookeeper
      args: *images
    volumes:
      - zookeeper:/var/lib/zookeeper
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/2181 && echo srvr >&3 && grep -q Mode <&3"]
      interval: 2s
      start_period: 60s

  shard1:
    <<: *clickhouse
    build:
      context: .
      dockerfile: docker/clickhouse/Dockerfile
      args:
        <<: *images
        RUST_IMAGE: ${RUST_IMAGE:-rust:1.95-slim-trixie}
    depends_on:
      zookeeper: {condition: service_healthy}
    environment: {SHARD: "1", REPLICA: shard1}
    ports:
      - 127.0.0.1:${SHARD1_PORT:-8123}:8123
      - 127.0.0.1:${SHARD1_NATIVE_PORT:-9000}:9000
    volumes:
      - shard1:/var/lib/clickhouse
      - exchange:/exchange

  shard2:
    <<: *clickhouse
    # For the image, which shard1 builds, and so for ZooKeeper.
    depends_on: [shard1]
    environment: {SHARD: "2", REPLICA: shard2}
    ports:
      - 127.0.0.1:${SHARD2_PORT:-8124}:8123
    volumes:
      - shard2:/var/lib/clickhouse
      - exchange:/exchange

  replica:
    <<: *clickhouse
    depends_on: [shard1]
    environment: {SHARD: "1", REPLICA: replica}
    ports:
      - 127.0.0.1:${REPLICA_PORT:-8125}:8123
    volumes:
      - replica:/var/lib/clickhouse
      - exchange:/exchange

  presto:
    image: presto-sketches/presto
    pull_policy: never
    build:
      context: .
      dockerfile: docker/presto/Dockerfile
      args:
        <<: *images
        CONDA_IMAGE: ${CONDA_IMAGE:-mambaorg/micromamba:2.3.3}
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
  zookeeper:
  shard1:
  shard2:
  replica:
  presto:
  # ClickHouse's file() and Presto's Hive catalog both reach this one, to hand sketches over. It also takes backups.
  exchange:
