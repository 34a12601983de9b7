"""Everything around the core: reading files, wording results, and showing them."""
