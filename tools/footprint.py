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


def counted_twice_mb(processes):
    """What a sum of RSS overstates: the pages of libraries that several of them hold.

    PSS would also give a share of those pages to every other Python on the machine, and so understate.
    """
    pages = defaultdict(list)
    for process in processes:
        with open(f"/proc/{process.pid}/pagemap", "rb", buffering=0) as pagemap:
            for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
                span, _, offset, device, inode, *_ = line.split()
                if inode != "0":
                    start, end, first = (
                        int(each, 16) // mmap.PAGESIZE for each in (*span.split("-"), offset)
                    )
                    pagemap.seek(8 * start)
                    flags = np.frombuffer(pagemap.read(8 * (end - start)), np.uint64) & _RESIDENT_FILE_PAGE
                    pages[device, inode].append(first + np.flatnonzero(flags == _RESIDENT_FILE_PAGE))
    held = map(np.concatenate, pages.values())
    return sum(len(each) - len(np.unique(each)) for each in held) * mmap.PAGESIZE / 1e6
