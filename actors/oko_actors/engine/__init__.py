"""Runs stages: passes, jobs, Dramatiq's actors and the limits. It names no feature."""
