"""The `oko` command. Commands import their operation when run, so that help stays quick."""
