"""Tables, JSON and warnings. Data goes to standard output, and all else to standard error."""

import atexit
import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

import click
import msgspec

from jaxdepot.protocol.documents import one_line

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@contextlib.contextmanager
def output_to_stderr() -> Iterator[None]:
    """Send what the user's code prints to standard error, from Python or from C."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        # For good, since C flushes its buffer only at exit. The command's data takes a copy.
        sys.stdout.flush()
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding)
        os.dup2(2, 1)
    with contextlib.redirect_stdout(sys.stderr):
        yield
    atexit.register(setattr, sys, "stdout", sys.stderr)  # runs ahead of the user's exit handlers


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Print aligned columns, or the message `empty` when there are no rows."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        if empty:
            note(empty)
        return
    cells.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    first, *rest = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    click.echo("\n".join([styled(first, bold=True), *rest]))


def print_fields(fields: Mapping[str, object]) -> None:
    """Print one record, a field a line."""
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        click.echo(f"{styled(name.ljust(width), bold=True)}  {_cell(value)}")


def note(message: str) -> None:
    click.echo(_cell(message), err=True)


def warn(message: str) -> None:
    click.echo(f"{styled('warning:', colour='yellow')} {_cell(message)}", err=True)


def styled(text: str, *, colour: str | None = None, bold: bool | None = None) -> str:
    # click itself drops the styling when the stream is no terminal.
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=bold)


def _cell(value: object) -> str:
    # Much of this text comes from other people, and must not carry terminal escapes.
    return "-" if value is None or value == "" else one_line(str(value), 2000)
