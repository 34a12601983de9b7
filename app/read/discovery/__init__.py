"""From folders, patterns and archives to the logs in them."""
