"""Sparing the cost of fresh memory, which a process that handles images would pay for each."""

_BLOCK_BYTES = 30 << 20


def keep_freed_memory() -> None:
    """Once glibc has freed a large block, it keeps blocks up to that size for reuse.

    See M_MMAP_THRESHOLD in mallopt(3). Other allocators take no notice.
    """
    bytes(_BLOCK_BYTES)
