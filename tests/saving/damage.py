"""A saved model with one field spoilt at a time."""

import json

WRONG = ("delete", None, "text", [[]], -1, float("nan"), 10**400)


def damaged(text, wrongs=WRONG):
    """Each change, and the file after it. The checksum, which would catch them all, is left out."""
    document = json.loads(text)
    del document["sha256"]
    text = json.dumps(document)
    for *parents, key in places(document):
        for wrong in wrongs:
            parent = changed = json.loads(text)
            for step in parents:
                parent = parent[step]
            parent.pop(key) if wrong == "delete" else parent.__setitem__(key, wrong)
            yield (*parents, key, wrong), json.dumps(changed)


def places(value, path=()):
    keys = value if isinstance(value, dict) else range(min(len(value), 2))
    for key in keys:
        yield (*path, key)
        if isinstance(value[key], dict | list):
            yield from places(value[key], (*path, key))
