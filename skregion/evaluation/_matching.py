"""The one-to-one matching of regions that has the greatest total overlap.

SciPy's assignment solvers take time quadratic in the number of regions. This is the same method, shortest augmenting
paths, but each search touches only the regions that it reaches, and in an image those are few.
"""

import numpy as np
from scipy import sparse

from skregion._core.jit import inline, kernel

_UNREACHED = np.iinfo(np.int64).max


def best_matching(overlap: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and overlaps of the matched pairs, given a table of positive integer overlaps."""
    n_rows, n_columns = overlap.shape
    starts, columns, weights = (part.astype(np.int64) for part in (overlap.indptr, overlap.indices, overlap.data))
    rows = np.repeat(np.arange(n_rows), np.diff(starts))
    entry_of_row, owner = np.full(n_rows, -1), np.full(n_columns, -1)
    price, distance, via = np.zeros(n_columns, np.int64), np.full(n_columns, _UNREACHED), np.empty(n_columns, np.int64)
    heap, visited = np.empty((2, overlap.nnz), np.int64)
    _match(starts, rows, columns, weights, entry_of_row, owner, price, distance, via, heap, visited)
    matched = entry_of_row[entry_of_row >= 0]
    return rows[matched], columns[matched], weights[matched]


@inline
def _push(heap: np.ndarray, size: int, key: int) -> None:
    while size > 0 and heap[(size - 1) // 2] > key:
        heap[size] = heap[(size - 1) // 2]
        size = (size - 1) // 2
    heap[size] = key


@inline
def _pop(heap: np.ndarray, size: int) -> int:
    least, last, child = heap[0], heap[size - 1], 1
    hole = 0
    while child < size - 1:
        if child + 1 < size - 1 and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= last:
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole] = last
    return least


@kernel
def _match(
    starts: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    entry_of_row: np.ndarray,
    owner: np.ndarray,
    price: np.ndarray,
    distance: np.ndarray,
    via: np.ndarray,
    heap: np.ndarray,
    visited: np.ndarray,
) -> None:
    """Add the rows one by one, each along the cheapest chain of displacements (Dijkstra's search).

    A chain ends at a free column, or with a row that goes unmatched. The columns' prices keep every step's cost
    non-negative. Heap keys hold the distance, then the order of arrival, so that ties are searched breadth first.
    """
    n_entries = len(weights)
    for new_row in range(len(entry_of_row)):
        row, loss = new_row, 0  # `loss` is the cost of the chain if it ended by leaving `row` unmatched
        best, last_row, last_entry = 0, new_row, -1
        n_heap = n_visited = 0
        while row >= 0:
            if loss < best:
                best, last_row, last_entry = loss, row, -1
            for entry in range(starts[row], starts[row + 1]):
                column = columns[entry]
                cost = loss - weights[entry] + price[column]
                if cost < best and owner[column] < 0:
                    best, last_row, last_entry = cost, row, entry
                elif cost < best and cost < distance[column]:
                    distance[column], via[column], visited[n_visited] = cost, entry, column
                    _push(heap, n_heap, cost * n_entries + n_visited)
                    n_heap, n_visited = n_heap + 1, n_visited + 1
            row = -1
            while row < 0 and n_heap > 0 and heap[0] // n_entries < best:
                key = _pop(heap, n_heap)
                n_heap -= 1
                column = visited[key % n_entries]
                if key // n_entries == distance[column]:
                    row = owner[column]
                    loss = distance[column] + weights[entry_of_row[row]] - price[column]

        for index in range(n_visited):
            column = visited[index]
            if distance[column] < best:
                price[column] += best - distance[column]
            distance[column] = _UNREACHED
        while True:
            given_up, entry_of_row[last_row] = entry_of_row[last_row], last_entry
            if last_entry >= 0:
                owner[columns[last_entry]] = last_row
            if last_row == new_row:
                break
            last_entry = via[columns[given_up]]
            last_row = rows[last_entry]
