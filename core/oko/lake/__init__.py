"""Transcript sources. Everything outside this package sees only the canonical event."""
