"""recfeed index"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise

from recfeed._base.errors import Error, FormatError
from recfeed._cli import arguments, audit, dali_index, output, source, terminal
from recfeed._cli.keys import Keys
from recfeed._cli.report import Report, counted
from recfeed._datasets import class_names, index_files
from recfeed._datasets.containers import WEBDATASET
from recfeed._datasets.record_files import RecordFiles
from recfeed._storage.atomic_file import staged
from recfeed._storage.urls import is_url


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser, images=False)
    arguments.add_output(parser, "for one file; default: beside the data", required=False)


def run(options: Namespace, report: Report) -> None:
    """Write the index that MXNet, DALI and the tfrecord package read.

    A damaged file gets none, since those readers cannot get past damage.
    A tar's index is for DALI alone; recfeed keeps what it counts in a loader's index_dir.
    """
    paths = list(dict.fromkeys(source.resolve(options)))  # A sum of slices may repeat a file.
    with closing(source.open_files(paths, options)) as data:
        if data.compression:
            reason = "an index needs plain files; inflate this data with recfeed pack"
            raise FormatError(reason, data.paths[0])
        is_tar = data.container is WEBDATASET
        targets = [index_files.usual_path(path, data.container) for path in paths]
    if options.output is not None:
        if len(paths) > 1:
            raise ValueError(f"-o names one index, and there are {len(paths)} files")
        targets = [options.output]
    elif any(map(is_url, paths)):
        raise ValueError("nothing can be written beside a URL; name a local file with -o")
    output.claim(targets, [*paths, *map(class_names.path_beside, paths)], force=options.force)

    written, total = [], 0
    for path, target in zip(paths, targets, strict=True):
        with closing(source.open_files([path], options)) as shard:
            mismatches = audit.mismatches(shard)
            # A new index would hide a truncation. It mends any other fault of the old index.
            if faults := [*(each.fault for each in mismatches if each.missing), *_damage(shard)]:
                for fault in faults:
                    report.fault(fault)
                report.add(f"{shard.paths[0]} gets no index; recfeed repair writes a sound copy.")
                continue
            stale = _stale_namesakes(path, shard, mismatches, options)
            keys = Keys(shard)
            for name in dict.fromkeys([target, *stale]):
                with staged(name) as file:
                    file.writelines(dali_index.lines(shard) if is_tar else _lines(shard, keys))
                report.add(f"Wrote {name}: {counted(len(shard), 'record')}.")
                written.append(name)
            total += len(shard)
    report.add(files=written, records=total)


def _stale_namesakes(
    path: str, shard: RecordFiles, mismatches: list[audit.Mismatch], options: Namespace
) -> list[str]:
    """The shard's mismatched indexes under any name, such as train.rec.idx, for --force."""
    if options.output is not None or not options.force:
        return []
    stale = {os.path.basename(mismatch.index_file) for mismatch in mismatches}
    names = index_files.own_names(path, shard.container)
    return [name for name in names if os.path.basename(name) in stale]


def _damage(shard: RecordFiles) -> Iterator[Error]:
    records = terminal.progress(source.records(shard), "index", len(shard))
    return (record for record in records if isinstance(record, Error))


def _lines(shard: RecordFiles, keys: Keys) -> Iterator[bytes]:
    [index] = shard.index()
    for position, (start, end) in enumerate(pairwise(map(int, index.starts))):
        if (key := keys[position]) is None:
            key = position
        yield shard.container.encode_index_line(key, start, end - start)
