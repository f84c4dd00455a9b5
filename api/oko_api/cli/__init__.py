"""The `oko` command.

A package of operations imports a module when it is first named, from the list in its
`__init__.pyi`. Commands name them only as they run, so the help and the shell's completion load no
database driver, pydantic, httpx or Dramatiq.
"""
