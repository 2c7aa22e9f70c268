"""Settings of the whole process, for the processes that are flow's own: the command's driver and the local workers."""

import ctypes
import gc
import os
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Call this before Polars is imported."""
    # Operators compute in threads. By default each would keep the trio thread waiting 5 ms for every wake-up.
    sys.setswitchinterval(0.001)
    gc.set_threshold(50_000)  # imports and pages make thousands of objects, and hardly a cycle
    # Both allocators would hand each page's tree and each array back to the kernel, at a tenth of a run's time.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000")  # that of Polars
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32_000_000)
        mallopt(_M_TRIM_THRESHOLD, 24_000_000)
        mallopt(_M_ARENA_MAX, 2)  # or each thread would keep that much for itself
