"""Records the answers that `oko demo --recorded` replays, from the chosen model service."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.fleet import demo


@click.command(help=__doc__)
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path), default=demo.ANSWERS)
def main(output: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="oko-") as folder:
        settings, answers = replace(Settings.read(), home=Path(folder)), Path(folder, "answers")
        try:
            answers.write_bytes(demo.record(settings, None))
            replayed = demo.replay(settings, None, answers)
        except Refusal as refusal:
            raise click.ClickException(f"{refusal}; {output} is unchanged") from None
        if not replayed.complete:
            raise click.ClickException(
                f"the new answers do not replay, so {output} is unchanged: {replayed.refusal}"
            )
        shutil.copyfile(answers, output)
    click.echo(f"Recorded in {output}. Read what `oko demo --recorded` prints before committing.")


if __name__ == "__main__":
    main()
