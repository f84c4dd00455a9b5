"""The linkage queue: one session's calls into windows, or its messages into tasks."""
