"""The `Instance` that user code is given, and the gates in front of its children."""
