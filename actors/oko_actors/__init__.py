"""Passes, jobs and the actors that carry them out."""
