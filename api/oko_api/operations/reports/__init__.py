"""Totals and summaries of what is already judged."""
