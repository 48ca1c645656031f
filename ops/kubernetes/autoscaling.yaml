# The backlog is in the ledger. Celery's queues are nearly always empty, so their length says nothing.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: flue-worker
spec:
  scaleTargetRef: { name: flue-worker }
  minReplicaCount: 2 # Never 0: it takes a worker to fire schedules and enforce deadlines.
  maxReplicaCount: 10 # More would pass PostgreSQL's default of 100 connections.
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 300
          policies: [{ type: Pods, value: 1, periodSeconds: 60 }]
  triggers:
    - type: postgresql
      authenticationRef: { name: flue-ledger }
      metadata:
        # Submissions that want a slot or hold one. Those behind another, or waiting for a person, need none.
        query: >-
          SELECT (SELECT count(*) FROM flue_submissions WHERE status = 'ready')
          + (SELECT count(*) FROM flue_submissions WHERE status = 'running')
        targetQueryValue: "400" # For each pod: 80% of FLUE_PROCESSES times FLUE_SLOTS.
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: flue-ledger
spec:
  # KEDA connects from its own namespace, so the URL needs the database's full host name.
  secretTargetRef: [{ parameter: connection, name: flue, key: FLUE_DATABASE_URL }]
