"""The one pipeline from files and settings to a result, with its JSON and its wording."""
