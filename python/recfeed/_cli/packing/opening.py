"""Chooses what kind of input `pack` was given."""

import os
from argparse import Namespace

from recfeed._cli import contents, source
from recfeed._cli.packing import image_files
from recfeed._cli.packing.pack_source import PackSource
from recfeed._cli.packing.record_files import Records
from recfeed._datasets.containers import Container
from recfeed._datasets.record_files import RecordFiles

_LIST_SUFFIXES = (".lst", ".txt", ".tsv", ".csv")


def open_for_packing(options: Namespace, container: Container) -> PackSource:
    [name, *others] = options.source
    if not others and name.lower().endswith(_LIST_SUFFIXES) and not os.path.isdir(name):
        contents.refuse_image_shape(options)
        return image_files.of_list(name, container, options)
    if options.root is not None:
        raise ValueError("--root is for a .lst file, whose paths are relative")
    data = source.open_source(options)
    if isinstance(data, RecordFiles):
        return Records(data, container, options)
    contents.refuse_image_shape(options)
    return image_files.of_class_folders(data, container, options)
