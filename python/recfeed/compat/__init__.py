"""Drop-in replacements for other readers: `mxnet` and `tfrecord`."""
