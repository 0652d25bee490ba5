"""CertifiedClassifier, whose rates hold on new data with a stated confidence."""
