"""Oko's rules and readers. Nothing here touches a database or a queue."""
