# An agent with a gateway of its own, for Kubernetes 1.29 or later. The gateway
# trusts every caller, so it listens on the pod's loopback interface only.
# Put in your two images, your MCP server and your tenant.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  serviceName: agent
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      terminationGracePeriodSeconds: 45
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      initContainers:
        - name: ctxgate
          image: registry.example.com/ctxgate:1
          restartPolicy: Always # starts before the agent, and stops after it
          args:
            - sidecar
            - --listen=127.0.0.1:8080
            - --data-dir=/data/sidecar
            - --to=http://tools:9000/mcp
            - --context=tenant_id=acme
            - --skills=/etc/ctxgate/skills.yaml
          # An httpGet probe comes from outside the pod, and would not reach it.
          startupProbe:
            exec:
              command: [/usr/bin/ctxgate, health, "http://127.0.0.1:8080/mcp/readyz"]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            exec:
              command: [/usr/bin/ctxgate, health, "http://127.0.0.1:8080/mcp/healthz"]
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: ctxgate-data, mountPath: /data}
            - {name: ctxgate-tmp, mountPath: /tmp}
      containers:
        - name: agent
          image: registry.example.com/agent:1
          env:
            - {name: MCP_URL, value: "http://127.0.0.1:8080/mcp"}
      volumes:
        - {name: ctxgate-tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: ctxgate-data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
