"""A private Postgres and Valkey, installed and started on first use."""
