"""The `oko` command.

A group's module loads only when one of its commands runs. A command imports an operation inside
its function where that would otherwise slow the group's other commands.
"""
