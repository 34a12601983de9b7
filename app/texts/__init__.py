"""From texts and vectors to states."""
