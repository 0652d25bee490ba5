"""Gather the commands, and turn errors into messages and exit statuses."""

import os
import sys
from collections.abc import Sequence

import typer

from socp_margin.cli import info
from socp_margin.errors import InfeasibleError, InputError, MarginError

app = typer.Typer(
    help="Maximum-margin classifiers with stated false-negative and false-positive rates.",
    epilog="Exit status: 0 done, 2 bad input, 3 infeasible or not certified, 1 anything else.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (info.demo, info.backends):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a console that lacks a character must not crash
            stream.reconfigure(errors="backslashreplace")
    try:
        app(args=arguments, prog_name="socp-margin")
    except MarginError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(
            2 if isinstance(error, InputError) else 3 if isinstance(error, InfeasibleError) else 1
        )
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
