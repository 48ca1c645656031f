"""Runs today's code against an exported conversation, and finds the first place where they differ."""
