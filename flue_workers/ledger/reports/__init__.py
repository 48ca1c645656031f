"""Read-only queries for the API, the console and metrics."""
