"""Speed and accuracy, measured: python -m benchmarks [NAME ...]. Each module has `run()`."""
