"""Transcripts, their messages, and the products that they work on."""
