"""Outbound webhooks: their events, signing and delivery."""
