"""Small files to try the product on, and the scripts that make them."""
