"""The `flue-workers` command, and the supervisor behind `dev`."""
