"""One run of the command."""

import shlex
from collections.abc import Sequence

import typer

from socp_margin.cli.console import say
from socp_margin.cli.wording import FlagWording
from socp_margin.notes import Note, Text, worded


class Invocation:
    """What the user typed, how to word things for them, and the notes said to them so far."""

    def __init__(self, arguments: Sequence[str], wording: FlagWording) -> None:
        self.arguments = arguments
        self.wording = wording
        self._notes: dict[str, Note] = {}

    @staticmethod
    def of(context: typer.Context) -> "Invocation":
        """The run that a command belongs to."""
        invocation: Invocation = context.obj
        return invocation

    @property
    def command_line(self) -> str:
        """The command as it can be pasted into a shell."""
        return shlex.join(["socp-margin", *self.arguments])

    @property
    def notes(self) -> list[Note]:
        """The notes so far, for a report to repeat."""
        return list(self._notes.values())

    def notify(self, note: Note) -> None:
        """Say a note, unless it has been said."""
        text = note.words(self.wording)
        if text not in self._notes:
            self._notes[text] = note
            say(text, aside=True)

    def say_error(self, text: Text) -> None:
        """Say why the command failed."""
        say(f"Error: {worded(text, self.wording)}", aside=True)
