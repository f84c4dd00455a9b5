"""The `oko` command.

A command imports its operation when it runs, so that the help and the shell's completion load no
database driver, pydantic, httpx or Dramatiq.
"""
