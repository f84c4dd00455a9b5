"""Postgres, the only truth. One module for each register, holding its SQL."""
