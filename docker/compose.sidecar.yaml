# An agent with a gateway of its own. The gateway trusts every caller, so it
# listens on a loopback interface that only the agent shares.
name: ctxgate-sidecar

services:
  gateway:
    build: {context: .., dockerfile: docker/Dockerfile}
    command:
      - sidecar
      - --listen=127.0.0.1:8080
      - --data-dir=/data/sidecar
      - --to=${TOOLS_URL:?set it to the URL of your MCP server}
      - --context=tenant_id=${TENANT:?set it to the tenant that the agent works for}
      - --skills=/etc/ctxgate/skills.yaml
    volumes: [data:/data]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 45s
    restart: unless-stopped

  agent:
    image: ${AGENT_IMAGE:?set it to the image of your agent}
    network_mode: service:gateway
    environment:
      MCP_URL: http://127.0.0.1:8080/mcp
    depends_on:
      gateway: {condition: service_healthy, restart: true}

volumes:
  data:
