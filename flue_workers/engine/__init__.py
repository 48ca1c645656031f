"""Admission, the drive, attempts, the Pydantic AI bridge, and the lives of instances."""
