"""Admission, the drive, attempts, the Pydantic AI loop, and the lives of instances."""
