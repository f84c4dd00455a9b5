"""The embedded judge: llama.cpp and a small model, fetched once and served while needed."""
