"""Settings of the whole process, for the processes that are flow's own: the command's driver and the local workers."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_polars() -> None:
    """Takes effect only before Polars is imported. By default it returns freed pages to the kernel in half a second."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000")


def tune_process() -> None:
    # Operators compute in threads. By default each would keep the trio thread waiting 5 ms for every wake-up.
    sys.setswitchinterval(0.001)
    gc.set_threshold(20_000)  # a page makes thousands of objects, and hardly a cycle
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # Otherwise glibc hands each page's tree and each array back to the kernel, at a tenth of a run's time.
        mallopt(_M_MMAP_THRESHOLD, 32_000_000)
        mallopt(_M_TRIM_THRESHOLD, 64_000_000)
        mallopt(_M_ARENA_MAX, 2)  # or each thread would keep that much for itself
