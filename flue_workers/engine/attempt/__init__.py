"""Running one claimed submission, and committing what it does."""
