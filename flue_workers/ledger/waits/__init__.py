"""Submissions that wait for a person, an outside result or a child."""
