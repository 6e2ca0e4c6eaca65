"""A queue of integers, the least first, in an array whose size the caller keeps."""

from wayline.geodesy import Ints
from wayline.machine.compiled import compiled_inline


@compiled_inline
def push(heap: Ints, at: int, value: int) -> None:
    while at and heap[(at - 1) >> 1] > value:
        heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
    heap[at] = value


@compiled_inline
def pop(heap: Ints, size: int) -> int:
    """`size` is that of the heap afterwards."""
    least, value, at = int(heap[0]), heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[at], at = heap[child], child
    heap[at] = value
    return least
