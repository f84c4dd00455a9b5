"""What the tests share: made-up transcripts, a scripted model, and the installed command."""
