"""Tables as people save them: bytes → records → a table → labelled rows of numbers."""
