"""Methods for the widest margin under signs and the L1 norm, where many weights are zero."""
