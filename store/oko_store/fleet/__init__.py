"""Passes, jobs, workers and routines."""
