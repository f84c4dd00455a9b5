"""Programs that Oko installs from conda-forge: Postgres, Valkey and llama.cpp."""
