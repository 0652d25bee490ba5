"""The estimators, and fitting and scoring a table with them."""
