"""Getting work to workers: admission, the drive, and each worker's heartbeat."""
