"""The library's settings, spelt as flags."""

import shlex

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


class FlagWording(Wording):
    """Write a setting so that it can be pasted into a shell."""

    def setting(self, setting: Setting) -> str:
        name = _FLAG_NAMES.get(setting.name, setting.name).replace("_", "-")
        if not setting.has_value or setting.value is True:
            return f"--{name}"
        if setting.value is False:
            return f"--no-{name}"
        if setting.name in _RATES:
            return f"--{name} {100 * setting.value:.10g}%"
        return f"--{name} {shlex.quote(str(setting.value))}"


FLAGS = FlagWording()
