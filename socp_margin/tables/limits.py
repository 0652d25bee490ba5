"""The limits past which a file is refused, so that a wrong one cannot exhaust memory or time."""

MAX_LINE = 2**25  # characters
MAX_COLUMNS = 1_000_000
MAX_BLANK_ROWS = 2_000_000  # in a row, counting comments where the format has them
