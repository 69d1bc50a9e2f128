"""recfeed's benchmark (`python -m bench`) and demo (`python -m bench.demo`)."""
