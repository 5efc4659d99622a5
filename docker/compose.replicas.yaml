# Three replicas on PostgreSQL behind Caddy's load balancer, with traces in Jaeger.
name: ctxgate-replicas

x-ctxgate: &ctxgate
  build: {context: .., dockerfile: docker/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  stop_grace_period: 45s
  restart: unless-stopped

x-replica: &replica
  <<: *ctxgate
  environment:
    DATABASE_URL: postgres://ctxgate@postgres:5432/ctxgate
    # Apart from the URL, a password needs no escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it to a new random password}
    TOOLS_URL: ${TOOLS_URL:?set it to the URL of your MCP server}
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  depends_on:
    postgres: {condition: service_healthy}

services:
  balancer:
    <<: *ctxgate
    environment:
      SITE: http://:8080
      BIND: 0.0.0.0
      REPLICAS: gateway-1:8080 gateway-2:8080 gateway-3:8080
    # This is plain HTTP, so it is published on loopback only.
    ports: ["127.0.0.1:8080:8080"]
    volumes: [../examples/replicas/balancer.Caddyfile:/etc/ctxgate/Caddyfile:ro, balancer:/data]
    depends_on:
      gateway-1: {condition: service_healthy}
      gateway-2: {condition: service_healthy}
      gateway-3: {condition: service_healthy}

  gateway-1:
    <<: *replica
    volumes: [./replica.Caddyfile:/etc/ctxgate/Caddyfile:ro, gateway-1:/data]
  gateway-2:
    <<: *replica
    volumes: [./replica.Caddyfile:/etc/ctxgate/Caddyfile:ro, gateway-2:/data]
  gateway-3:
    <<: *replica
    volumes: [./replica.Caddyfile:/etc/ctxgate/Caddyfile:ro, gateway-3:/data]

  postgres:
    image: postgres:15-bookworm
    environment:
      POSTGRES_USER: ctxgate
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the server that first sets up the database listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ctxgate]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    command: [--config, /etc/jaeger/config.yaml]
    # Its pages have no login.
    ports: ["127.0.0.1:16686:16686"]
    volumes: [./jaeger.yaml:/etc/jaeger/config.yaml:ro]
    restart: unless-stopped

volumes:
  balancer:
  gateway-1:
  gateway-2:
  gateway-3:
  postgres:
