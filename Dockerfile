# Builds on amd64 and arm64. The runtime must have glibc, since MotherDuck's extension has no
# musl build, and a shell, since the platform starts a connector through `sh -c`.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
ARG TARGETARCH
# npm fetches DuckDB's prebuilt library, and perl's shasum checks it.
RUN apt-get update && apt-get install --yes --no-install-recommends make npm perl
ENV CARGO_HOME=/root/.cargo
WORKDIR /source
COPY . .
# Cargo goes by modification times, which a copied file keeps. The touch makes sure that the
# cache supplies only dependencies, and never another checkout's binary.
RUN --mount=type=cache,target=/root/.cargo/registry,sharing=locked \
    --mount=type=cache,target=/root/.cache,id=destination-motherduck-library-${TARGETARCH} \
    --mount=type=cache,target=/source/target,id=destination-motherduck-target-${TARGETARCH} \
    touch build.rs && make install FOLDER=/release

FROM ${RUNTIME_IMAGE}
# Without the certificates, every connection to MotherDuck fails as if the service were down.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --create-home airbyte \
    && install --directory --owner airbyte --group airbyte /local
COPY --from=build /release /airbyte

# The platform ignores ENTRYPOINT and reads AIRBYTE_ENTRYPOINT. PyAirbyte does the opposite.
ENV AIRBYTE_ENTRYPOINT=/airbyte/destination-motherduck \
    HOME=/home/airbyte \
    LOCAL_ROOT=/local
ENTRYPOINT ["/airbyte/destination-motherduck"]
# Numeric, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /home/airbyte

# Loading MotherDuck's extension fetches its larger part too, so a run downloads that only when
# MotherDuck has a newer one. Leave the list empty to build offline: runs then install what they need.
ARG EXTENSIONS="motherduck ducklake httpfs postgres_scanner sqlite_scanner"
RUN "$AIRBYTE_ENTRYPOINT" install-extensions $EXTENSIONS

LABEL org.opencontainers.image.title="destination-motherduck" \
      org.opencontainers.image.licenses="MIT"
