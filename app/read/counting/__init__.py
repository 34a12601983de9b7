"""From rows to count tables and series."""
