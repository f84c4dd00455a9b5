"""The model service: its declaration, its clients and the ways it fails."""
