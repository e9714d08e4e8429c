FROM rust:1.100-slim-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --profile dist --locked && cp target/dist/lidarscope /lidarscope

FROM debian:bookworm-slim
# curl is for the health checks. A new volume inherits the owner of the directory that it is mounted on.
RUN apt-get update && apt-get install -y --no-install-recommends curl && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group lidarscope \
    && install -d -o lidarscope -g lidarscope /recordings
COPY --from=build /lidarscope /usr/local/bin/lidarscope
USER 1000:1000
WORKDIR /recordings
EXPOSE 8080
ENTRYPOINT ["lidarscope"]
CMD ["--listen", "0.0.0.0:8080"]
