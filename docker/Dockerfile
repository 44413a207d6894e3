# Build from the repository's root:
#
#   docker build -f docker/Dockerfile -t carril .
#   docker run -p 9092:9092 -v carril-data:/var/lib/carril carril
#
# With --build-arg SOURCE=prebuilt, nothing is compiled: the context is then a folder that holds a
# static `carril` and an empty folder `data`.
ARG SOURCE=compiled

FROM docker.io/library/rust:1.95-bookworm AS compiled
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo rustc --locked --release -p carril --bin carril -- -C target-feature=+crt-static \
    && strip -o /carril target/release/carril \
    && mkdir /data

FROM scratch AS prebuilt
COPY carril /carril
COPY data /data

FROM ${SOURCE} AS binary

FROM scratch
COPY --from=binary /carril /usr/local/bin/carril
# A new volume takes its owner from this folder.
COPY --from=binary --chown=10001:10001 /data /var/lib/carril
USER 10001:10001
ENV PATH=/usr/local/bin \
    CARRIL_DATA_DIR=/var/lib/carril \
    CARRIL_LISTEN=:9092 \
    CARRIL_ADVERTISE=localhost:9092 \
    CARRIL_HTTP=0.0.0.0:9192
VOLUME /var/lib/carril
EXPOSE 9092 9192
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s CMD ["carril", "health"]
ENTRYPOINT ["carril"]
CMD ["serve"]
