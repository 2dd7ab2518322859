# scripts/lib/docker.sh puts this file and target/dist into target/images/clickhouse.
ARG BASE_IMAGE=debian:trixie-slim
FROM ${BASE_IMAGE}

RUN useradd --uid 10001 --no-create-home sketches \
    && install -d -o sketches /var/lib/clickhouse /exchange
# The engine is large and never changes, so it has a layer of its own.
COPY dist/lib /opt/presto-sketches/lib
COPY dist/etc /opt/presto-sketches/etc
COPY dist/bin answers /opt/presto-sketches/bin/
COPY cluster.xml /opt/presto-sketches/etc/config.d/

ENV PATH=/opt/presto-sketches/bin:$PATH
USER sketches
WORKDIR /var/lib/clickhouse
CMD ["clickhouse", "server", "--config-file=/opt/presto-sketches/etc/config.xml"]
