"""The parts of the report of `info`."""
