"""Instances and what belongs to them: state, schedules, forks and deletion."""
