"""What agents got wrong: defects, their shapes and repairs, and one-off repairs."""
