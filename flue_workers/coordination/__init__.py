"""The only Redis: locks, wake-ups, task messages and rate limits.

Everything here saves time or money, and nothing here is the truth: Redis may be flushed at any moment.
"""
