"""Gather the commands, and turn errors into messages and exit statuses."""

import errno
import sys
import warnings
from collections.abc import Callable, Sequence

import typer

from socp_margin._util.files import is_closed_pipe
from socp_margin.cli import evaluate, fit, info, predict, problems
from socp_margin.cli.console import Notes, abandon_output, prepare_streams, say
from socp_margin.cli.options import grouped
from socp_margin.cli.wording import FLAGS
from socp_margin.errors import InfeasibleError, InputError, MarginError
from socp_margin.notes import MarginWarning, Note
from socp_margin.report.wording import with_flags

app = typer.Typer(
    help="Maximum-margin classifiers with stated false-negative and false-positive rates.",
    epilog="Exit status: 0 done, 2 bad input, 3 infeasible, not certified or broken, 1 anything "
    "else.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_COMMANDS: list[Callable[..., None]] = [
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    problems.frontier,
    problems.compare,
    problems.export,
    info.demo,
    info.backends,
]
for command in _COMMANDS:
    app.command()(grouped(command))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    prepare_streams()
    given, notes = list(sys.argv[1:] if arguments is None else arguments), Notes()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notes(_as_note(message))
            app(args=given, prog_name="socp-margin", obj=given)
    except InfeasibleError as error:
        say(f"Error: {with_flags(error.phrase.words(FLAGS))}", aside=True)
        sys.exit(3)
    except MarginError as error:
        say(
            f"Error: {error.phrase.words(FLAGS)}".replace("Set n_landmarks", "Set --landmarks"),
            aside=True,
        )
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError as error:
        say(f"Error: {str(error) or 'Out of memory'}. Free some memory.", aside=True)
        sys.exit(1)
    except OSError as error:
        abandon_output()
        if not is_closed_pipe(error):  # else the reader, such as `head`, has seen enough
            say(f"Error: {error}. {_remedy(error)}", aside=True)
        sys.exit(1)


def _as_note(warning: Warning | str) -> Note:
    message = warning.args[0] if isinstance(warning, MarginWarning) else str(warning)
    return Note(message, is_warning=True)


def _remedy(error: OSError) -> str:
    if error.errno == errno.EBADF:
        return "Standard output is closed. Leave it open, or name a file with -o."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM):
        return "Free some disk space or memory."
    return "Check that the output and the folder for temporary files can be written."
