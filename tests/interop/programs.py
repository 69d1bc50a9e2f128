"""Datasets as MXNet's users wrote them, with only the import changed."""

import numbers
import os

import numpy as np

import recfeed.compat.mxnet as mx


class ForgivingFolder(mx.gluon.data.Dataset):
    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, idx):
        try:
            return mx.image.imread(str(self.paths[idx])).astype("float32"), idx
        except mx.base.MXNetError:
            return mx.nd.zeros((8, 8, 3)), -1234


class Faces:
    def __init__(self, root):
        paths = (os.path.join(root, name) for name in ("train.idx", "train.rec"))
        self.records = mx.recordio.MXIndexedRecordIO(*paths, "r")
        header, _ = mx.recordio.unpack(self.records.read_idx(0))
        self.keys = np.arange(1, int(header.label[0])) if header.flag > 0 else self.records.keys

    def __len__(self):
        return len(self.keys)

    def __getitem__(self, index):
        header, image = mx.recordio.unpack(self.records.read_idx(self.keys[index]))
        label = header.label if isinstance(header.label, numbers.Number) else header.label[0]
        return mx.image.imdecode(image).asnumpy(), int(label)
