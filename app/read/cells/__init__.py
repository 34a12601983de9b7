"""What a cell's text means: a number, a date or a step."""
