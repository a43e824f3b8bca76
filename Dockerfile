FROM rust:1.100-slim-bookworm AS build
# Debian drops a package's old versions, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package tocsin \
    && python3 infra/notices.py /licenses

FROM debian:bookworm-slim
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 tocsin \
    && useradd --uid 10001 --gid tocsin --home-dir /var/lib/tocsin --shell /usr/sbin/nologin tocsin \
    && install --directory --owner tocsin --group tocsin --mode 700 /var/lib/tocsin
COPY --from=build /src/target/release/tocsin /usr/local/bin/
COPY --from=build /src/LICENSE /licenses/ /usr/share/doc/tocsin/

USER 10001:10001
# A published port arrives on the container's own interface, not on its loopback.
ENV TOCSIN_LISTEN=0.0.0.0:8080 TOCSIN_DATA=/var/lib/tocsin
VOLUME /var/lib/tocsin
EXPOSE 8080
ENTRYPOINT ["tocsin"]
CMD ["serve"]
