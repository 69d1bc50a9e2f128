"""The inputs and outputs of `pack`."""
