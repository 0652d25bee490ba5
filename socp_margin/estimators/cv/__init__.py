"""MarginClassifierCV, which chooses its settings and its threshold by cross-validation."""
