"""`oko mcp`."""

import click

from oko.settings import Settings


@click.command()
@click.option("--all-products", is_flag=True, help="Let the agent read every repository.")
def mcp(all_products: bool) -> None:
    """Serve Oko's tools to a coding agent, on standard input and output.

    The agent can read what is owed, the rules and past mistakes, search, and leave you a question.
    It sees only the repository that it works in, and cannot approve, mark or dismiss.
    """
    from oko_api.mcp.server import build

    build(Settings.read(), all_products=all_products).run("stdio")
