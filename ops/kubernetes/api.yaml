apiVersion: apps/v1
kind: Deployment
metadata:
  name: flue-api
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: flue-api }
  template:
    metadata:
      labels: { app.kubernetes.io/name: flue-api }
    spec:
      terminationGracePeriodSeconds: 30 # The pause below, and up to 10 s for requests under way.
      automountServiceAccountToken: false
      enableServiceLinks: false # Or a service named flue-… would set FLUE_… variables.
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: api
          image: flue-workers
          args: [api, $(APP), --host, 0.0.0.0, --port, "8000"]
          envFrom: [configMapRef: { name: flue }, secretRef: { name: flue }]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          ports: [{ name: http, containerPort: 8000 }]
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          lifecycle:
            # Keep serving until the ingress has heard that this pod is going.
            preStop:
              exec: { command: [sleep, "5"] }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150 # The first pod of a release migrates the schema.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          # Not /readyz: a restart would not cure an outage of the database.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: flue-api
spec:
  selector: { app.kubernetes.io/name: flue-api }
  ports: [{ name: http, port: 80, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flue-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: flue-api }
