"""The judge queue: one question about one subject becomes a judgment."""
