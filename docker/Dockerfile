# Build from the root of a git clone: docker build -f docker/Dockerfile -t ctxgate .

# Both stages are Debian 12, since the program links the C library.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make release DIST=/out && mkdir -m 700 /out/data

FROM gcr.io/distroless/base-nossl-debian12:nonroot
COPY --from=build /out/release/ctxgate /usr/bin/ctxgate
COPY --from=build /out/release/*LICENSE* /usr/share/doc/ctxgate/
COPY --from=build --chown=65532:65532 /out/data /data
COPY docker/Caddyfile packaging/skills.yaml /etc/ctxgate/

# With any Caddyfile, data goes to the volume and the admin endpoint is on no port.
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data CADDY_ADMIN=unix//tmp/admin.sock
USER 65532:65532
WORKDIR /etc/ctxgate
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["/usr/bin/ctxgate", "health", "http://127.0.0.1:8080/mcp/readyz"]
ENTRYPOINT ["/usr/bin/ctxgate"]
CMD ["run", "--config", "/etc/ctxgate/Caddyfile"]
