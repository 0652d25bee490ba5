"""The library's settings, spelt as flags."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from socp_margin.cli import tuning
from socp_margin.notes import Setting, Wording

# The flags that are not simply their argument's name with hyphens.
_FLAG_NAMES = {
    "pos_label": "positive",
    "groups": "group",
    "subgroups": "subgroup",
    "n_landmarks": "landmarks",
    "cv": "folds",
}
_RATES = ("max_fnr", "max_fpr", "confidence")


@dataclass(frozen=True)
class FlagWording(Wording):
    """Write a setting so that it can be pasted into a shell.

    ``flags`` are those that exist. A setting with none keeps its spelling in Python, and is not
    offered as a remedy. If the command is a fit, ``arguments`` are those that the user typed, and
    ``tune_command`` is the same with --tune.
    """

    flags: Collection[str]
    tune_command: str | None = None
    arguments: Sequence[str] = ("fit",)

    def setting(self, setting: Setting) -> str:
        if not self.offers(setting):
            return super().setting(setting)
        flag = _flag(setting)
        if not setting.has_value or isinstance(setting.value, bool):
            return flag
        if setting.value is None:
            return f"{flag} none"
        if setting.name in _RATES:
            # A flag has one rate for all the subgroups, and the loosest of theirs serves them all.
            by_subgroup = isinstance(setting.value, Mapping)
            rate = max(setting.value.values()) if by_subgroup else setting.value
            return f"{flag} {self.rate(rate)}"
        return f"{flag} {shlex.quote(str(setting.value))}"

    def rate(self, rate: float) -> str:
        return f"{100 * rate:.10g}%"

    def tuning(self, settings: Sequence[Setting]) -> str:
        both = {"max_fnr", "max_fpr"} <= {setting.name for setting in settings}
        # How many rows would be referred is known only once the rates have been tried on rows.
        aside = " (add --refer for a grey zone, if they still conflict)" if both else ""
        return f"run{aside}:\n  {self.tune_command or 'socp-margin fit --tune'}"

    def adding(self, setting: Setting) -> str:
        return f"run:\n  {tuning.command(self.arguments, shlex.split(self.setting(setting)))}"

    def offers(self, setting: Setting) -> bool:
        return setting.has_flag and _flag(setting) in self.flags


def _flag(setting: Setting) -> str:
    name = _FLAG_NAMES.get(setting.name, setting.name).replace("_", "-")
    return f"--no-{name}" if setting.value is False else f"--{name}"
