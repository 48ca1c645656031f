"""Talking to model providers: retries, silence and stream merging. Nothing here knows of attempts."""
