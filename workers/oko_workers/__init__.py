"""Processes: the worker fleet and the embedded services it runs on."""
