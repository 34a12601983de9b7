"""The commands behind `cli`. Each is imported only when it is run."""
