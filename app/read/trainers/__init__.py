"""What trainers write: their logs, each as a table with a row a step, and the names in them."""
