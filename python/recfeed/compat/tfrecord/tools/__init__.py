"""The indexer."""

from recfeed.compat.tfrecord.tools import tfrecord2idx
from recfeed.compat.tfrecord.tools.tfrecord2idx import create_index

__all__ = ["create_index", "tfrecord2idx"]
