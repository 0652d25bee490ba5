"""Check a fitted model's stated rates on fresh labelled rows."""
