"""The stored forms of this library's estimators."""
