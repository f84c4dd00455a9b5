"""The judge, what it is asked, and what it answered."""
