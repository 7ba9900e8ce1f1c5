# NOT BUILT OR TESTED by this project's checks, which have no container engine. See docs/deploy.md.
#
#   docker build -t tickmark .
#   docker run --read-only -p 8080:8080 -v "$PWD/home:/home/tickmark:ro" tickmark
#   docker build --target lambda --output lambda .      # writes lambda/bootstrap

# Debian 11's C library is older than Lambda's, so one binary runs in both.
FROM rust:1-bullseye AS build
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
