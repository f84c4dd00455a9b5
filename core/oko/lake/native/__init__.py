"""The built-in reader: one module for each runtime's own files."""
