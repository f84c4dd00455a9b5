"""The intake queue: transcripts become events, messages and subjects."""
