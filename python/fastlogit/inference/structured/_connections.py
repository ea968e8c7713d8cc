"""Which levels of two factors the rows tie together.

An event keeps the sum of its two effects from falling for ever, and any other row keeps it from
rising. So the sums are finite just within the strongly connected sets of the graph in which an
event leads from one factor's level to the other's, and any other row back (Fischer 1981). The
effects predict the rows between those sets perfectly.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from fastlogit import _core
from fastlogit._types import Flags, Floats, Integers
from fastlogit.inference.data._groups import Groups


class Link(NamedTuple):
    """Two factors, and the set of each of their levels."""

    earlier: str
    later: str
    of_earlier: Integers
    of_later: Integers

    @property
    def is_whole(self) -> bool:
        return not (self.of_earlier.any() or self.of_later.any())


def _sets(first: Groups, second: Groups, shares: Floats, open_rows: Flags) -> list[Integers]:
    size = first.count + second.count
    if open_rows.all() and _core.is_plainly_connected(first.codes, second.codes, shares):
        return np.split(np.zeros(size, np.int32), [first.count])
    ends = np.array([first.codes, second.codes + first.count])
    edges = np.hstack([ends[:, open_rows & (shares > 0)], ends[::-1, open_rows & (shares < 1)]])
    graph = sp.csr_array((np.ones(edges.shape[1], bool), tuple(edges)), (size, size))
    return np.split(connected_components(graph, connection="strong")[1], [first.count])


def connect(groups: Mapping[str, Groups], shares: Floats) -> tuple[list[Link], Flags]:
    """A link for each pair of factors, and the rows that no pair predicts perfectly."""
    open_rows = np.ones(len(shares), bool)
    while True:
        links, before = [], np.count_nonzero(open_rows)
        for (earlier, first), (later, second) in combinations(groups.items(), 2):
            links.append(link := Link(earlier, later, *_sets(first, second, shares, open_rows)))
            if not link.is_whole:
                open_rows &= link.of_earlier[first.codes] == link.of_later[second.codes]
        if len(links) < 2 or np.count_nonzero(open_rows) == before:
            return links, open_rows
