"""The memory of a monitor together with the processes that it has started."""

import mmap
from collections import defaultdict
from pathlib import Path

import numpy as np

_RESIDENT_FILE_PAGE = np.uint64(1 << 63 | 1 << 61)  # proc_pid_pagemap(5)


def family(process):
    """Without a child that has not yet started its own program, which still shares all its parent's memory."""
    own = process.cmdline()
    return [process, *(each for each in process.children(True) if each.cmdline() not in (own, []))]


def own_mb(process):
    """Resident, and from no file. A kernel may drop a library's idle pages, which would hide growth."""
    use = process.memory_info()
    return (use.rss - use.shared) / 1e6


class Libraries:
    """The pages of mapped files that some processes have used, each counted once.

    A sum of RSS counts them once for each process, and PSS gives a share to every other Python on the machine.
    """

    def __init__(self):
        self._used = defaultdict(set)

    def mb(self, processes):
        by_file = defaultdict(set)
        for process in processes:
            for file, pages in _resident_pages(process.pid):
                self._used[process.pid, file].update(pages.tolist())
                by_file[file].add(process.pid)
        used = (set().union(*(self._used[pid, file] for pid in pids)) for file, pids in by_file.items())
        return sum(map(len, used)) * mmap.PAGESIZE / 1e6


def _resident_pages(pid):
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, _, offset, device, inode, *_ = line.split()
            if inode != "0":
                start, end, first = (int(each, 16) // mmap.PAGESIZE for each in (*span.split("-"), offset))
                pagemap.seek(8 * start)
                flags = np.frombuffer(pagemap.read(8 * (end - start)), np.uint64) & _RESIDENT_FILE_PAGE
                yield (device, inode), first + np.flatnonzero(flags == _RESIDENT_FILE_PAGE)
