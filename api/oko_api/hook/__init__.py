"""`oko hook`, which runs before every tool call of an agent.

So it loads no click, database driver or reader until an event needs one.
"""

EVENTS = {"SessionStart": 15, "UserPromptSubmit": 10, "PreToolUse": 10, "Stop": 30, "SessionEnd": 3}
"""The events that it answers, each with the timeout to give it, in seconds. None has a matcher."""

RUNTIMES = ("claude", "codex")
