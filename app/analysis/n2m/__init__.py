"""The playground's presets, wording and logs."""
