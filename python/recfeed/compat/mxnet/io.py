"""`mxnet.io`."""
