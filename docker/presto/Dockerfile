# scripts/lib/docker.sh puts this file, and conda-forge's Java and Presto, into target/images/presto.
ARG BASE_IMAGE=debian:trixie-slim
FROM ${BASE_IMAGE}

RUN useradd --uid 10001 --no-create-home sketches \
    && install -d -o sketches /var/lib/presto /exchange
COPY java /opt/java
COPY server /opt/server
COPY answers /usr/local/bin/
COPY etc /opt/server/etc

ENV LANG=C.UTF-8
USER sketches
WORKDIR /opt/server
CMD ["/opt/java/bin/java", "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties", \
     "-cp", "lib/*", "com.facebook.presto.server.PrestoServer"]
