"""Gather the commands, and turn errors into messages and exit statuses."""

import errno
import sys
import warnings
from collections.abc import Callable, Sequence

import typer

from socp_margin._util.files import is_closed_pipe
from socp_margin.cli import evaluate, fit, info, predict, problems
from socp_margin.cli.console import abandon_output, prepare_streams
from socp_margin.cli.invocation import Invocation
from socp_margin.cli.options import grouped
from socp_margin.cli.wording import FlagWording
from socp_margin.errors import InfeasibleError, InputError, MarginError
from socp_margin.notes import MarginWarning, Note

app = typer.Typer(
    help="Maximum-margin classifiers with stated false-negative and false-positive rates.",
    epilog="Exit status: 0 for success, 2 for bad input, 3 if the rates cannot be met or certified "
    "or are exceeded, and 1 for any other failure.",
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
_PROGRAM = typer.main.get_group(app)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    prepare_streams()
    typed = list(sys.argv[1:] if arguments is None else arguments)
    run = Invocation(typed, wording_for(typed[0] if typed else ""))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: run.notify(_as_note(message))
            _PROGRAM(args=typed, prog_name="socp-margin", obj=run)
    except MarginError as error:
        run.say_error(error.phrase)
        sys.exit(_exit_status(error))
    except MemoryError as error:
        run.say_error(f"{str(error) or 'Out of memory'}. Free some memory.")
        sys.exit(1)
    except OSError as error:
        abandon_output()
        # A closed pipe only means that its reader, such as `head`, has seen enough.
        if not is_closed_pipe(error):
            run.say_error(f"{error}. {_remedy(error)}")
        sys.exit(1)


def wording_for(name: str) -> FlagWording:
    """The wording of the command with this name, which spells only the flags that it has."""
    flags: set[str] = set()
    if name in _PROGRAM.commands:
        for parameter in _PROGRAM.commands[name].params:
            flags.update(parameter.opts, parameter.secondary_opts)
    # The commands that apply a model tell the user to fit it again with this flag of fit's.
    if name in ("predict", "evaluate"):
        flags.add("--impute")
    return FlagWording(flags)


def _exit_status(error: MarginError) -> int:
    if isinstance(error, InfeasibleError):
        return 3
    return 2 if isinstance(error, InputError) else 1


def _as_note(warning: Warning | str) -> Note:
    message = warning.args[0] if isinstance(warning, MarginWarning) else str(warning)
    return Note(message, is_warning=True)


def _remedy(error: OSError) -> str:
    if error.errno == errno.EBADF:
        return "Standard output is closed. Leave it open, or name a file with -o."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM):
        return "Free some disk space or memory."
    return "Check that the output and the folder for temporary files can be written."
