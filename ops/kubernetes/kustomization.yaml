# Bring PostgreSQL, Redis, an ingress, and KEDA (or leave autoscaling.yaml out). Then:
#
#   kubectl create secret generic flue --from-env-file=.env
#   kubectl apply --kustomize ops/kubernetes
#
# .env holds FLUE_DATABASE_URL, FLUE_REDIS_URL, FLUE_TOKEN and your provider's key.

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [api.yaml, worker.yaml, autoscaling.yaml]

# Build the Dockerfile with your agents in it, push it, and name it here.
images:
  - name: flue-workers
    newName: registry.example.com/flue-workers
    newTag: 0.1.0

# A change here restarts the pods.
configMapGenerator:
  - name: flue
    literals:
      - APP=examples/assistant.py
      - FLUE_PROCESSES=2
      - FLUE_SLOTS=250
      - FLUE_MAX_PROCESS_BYTES=734003200 # 700 MiB, so that a process is replaced before its pod is killed.
      - FLUE_SHUTDOWN_GRACE=25
      - FLUE_LOG_FORMAT=json
      # The addresses of your ingress's pods. Until they are listed, streamUrl begins with http://.
      - FLUE_TRUSTED_PROXIES=127.0.0.1
