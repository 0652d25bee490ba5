"""The stored forms of scikit-learn's transformers and composites."""
