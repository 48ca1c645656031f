"""A submission's life: admission, claims, attempts, recovery and settlement."""
