"""Oko as a plugin of Claude Code and Codex: its files, and what installing it changes."""
