"""Changes to the registers that several stages, or stages and commands, share."""
