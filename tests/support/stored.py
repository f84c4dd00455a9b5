"""All that a store holds, as text to search."""


def everything_stored(oko):
    with oko.database() as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return str([connection.execute(f"TABLE {name}").fetchall() for [name] in tables.fetchall()])
