# Every worker embeds a beat, so there is no deployment for one. KEDA sets the number of replicas.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flue-worker
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: flue-worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: flue-worker }
    spec:
      terminationGracePeriodSeconds: 40 # Longer than FLUE_SHUTDOWN_GRACE, so that running tools can finish.
      shareProcessNamespace: true # The pod's first process then reaps whatever a killed tool leaves behind.
      automountServiceAccountToken: false
      enableServiceLinks: false # Or a service named flue-… would set FLUE_… variables.
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: flue-workers
          args: [worker, $(APP)]
          envFrom: [configMapRef: { name: flue }, secretRef: { name: flue }]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { memory: 2Gi }
          # A rollout stops an old worker only once a new one has passed this.
          startupProbe:
            exec: { command: [python, ops/health.py, worker] }
            periodSeconds: 5
            timeoutSeconds: 15
            failureThreshold: 60
          # Fails only if Redis answers and this worker does not, so an outage of Redis restarts nobody.
          livenessProbe:
            exec: { command: [sh, -c, "python ops/health.py worker || ! python ops/health.py broker"] }
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 4
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flue-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: flue-worker }
