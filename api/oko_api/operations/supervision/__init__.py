"""Running agents: roles, sends, digests and scorecards."""
