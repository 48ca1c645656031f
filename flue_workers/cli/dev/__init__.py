"""What `flue-workers dev` runs: the whole system on one machine, under one supervisor."""
