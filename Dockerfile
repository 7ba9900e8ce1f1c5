# docs/deploy.md has the steps. scripts/check-image builds all but the two stages that compile.

FROM rust:1-slim AS rust

# Lambda's own system, whose C library is older than Debian's, so one binary runs in both.
FROM amazonlinux:2023 AS build
RUN dnf install -y gcc && dnf clean all
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin tickmark

FROM scratch AS lambda
COPY --from=build /source/target/release/tickmark /bootstrap

FROM debian:13-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home tickmark
COPY --from=build /source/target/release/tickmark /usr/local/bin/
USER 10001
ENV TICKMARK_HOME=/home/tickmark TICKMARK_LOG_FORMAT=json
EXPOSE 8080
ENTRYPOINT ["tickmark"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
