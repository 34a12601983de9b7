"""Pretrained models: loading, batching and caching."""
