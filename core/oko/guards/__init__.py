"""Guards, which `oko hook` applies before every call. Import nothing heavy here."""
