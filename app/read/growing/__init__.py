"""A file that is read while it is being written."""
