"""scikit-learn estimators, and saving them."""
