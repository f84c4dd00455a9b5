"""Oko's data in Postgres. One module for each register, holding its SQL."""
