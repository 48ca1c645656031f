"""The only package that speaks Celery: the app, its thin tasks, the asyncio pool and beat."""
