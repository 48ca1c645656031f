"""The chaos run: a mixed load on a real deployment, a seeded schedule of faults, and a checker.

`load` and `faults` act on a `deployment` of `app`, and only gather `evidence`. `checker` judges it,
with `replays` for schedules and workflows.
"""
