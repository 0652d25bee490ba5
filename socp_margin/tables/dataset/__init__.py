"""A table's columns as labels and features."""
