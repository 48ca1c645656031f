FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore

COPY pyproject.toml README.md LICENSE ops/requirements.lock /src/
COPY flue_workers /src/flue_workers
COPY api /src/api
RUN pip install --constraint /src/requirements.lock "/src[otel]" && useradd --create-home --uid 10001 flue

# To ship your own agents, copy them here and set APP.
WORKDIR /app
COPY ops/health.py ops/
COPY examples examples

USER 10001
ENTRYPOINT ["flue-workers"]
CMD ["--help"]
