"""Durable AI agent conversations on a Celery worker pool."""
