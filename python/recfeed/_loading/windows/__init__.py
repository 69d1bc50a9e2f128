"""Compressed and remote records, which are read into memory and shuffled there."""
