"""Rules drafted from repeated mistakes, and their approval."""
