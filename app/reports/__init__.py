"""Results as a PDF, an HTML file, and an evidence bundle."""
