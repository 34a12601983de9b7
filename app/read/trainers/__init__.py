"""The logs that trainers write, each as a table with a row a step."""
