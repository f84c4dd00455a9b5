"""What the operator asked for, and whether it was done."""
