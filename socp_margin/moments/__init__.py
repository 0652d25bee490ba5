"""The mean and covariance of a class, and how they are estimated from rows."""
