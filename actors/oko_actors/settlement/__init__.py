"""The settlement queue: judgments change the registers."""
