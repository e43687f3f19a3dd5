# Build from the root of the checkout: docker build --file deploy/Dockerfile --tag whorl .

# The full image has make, the C and C++ compilers and OpenSSL's headers, which librdkafka is built with.
FROM rust:1.95.0-bookworm AS build
# npm fetches the dashboard's view library.
RUN apt-get update && apt-get install --yes --no-install-recommends npm
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked -p whorl \
    && cp target/release/whorl /usr/local/bin/whorl

FROM debian:bookworm-slim
# curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 whorl \
    && useradd --uid 10001 --gid whorl --home-dir /data --no-create-home --shell /usr/sbin/nologin whorl \
    && install --directory --owner whorl --group whorl /data
COPY --from=build /usr/local/bin/whorl /usr/local/bin/whorl
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["whorl"]
CMD ["--help"]
