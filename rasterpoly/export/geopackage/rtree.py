"""SQLite's R*Tree, packed from all the boxes at once.

Inserting them one by one is over ten times slower. SQLite keeps the tree in three plain tables:
`_node` holds the nodes, of which number 1 is the root; `_rowid` names each row's leaf; and
`_parent` each other node's parent.
"""

import math
import sqlite3

import numpy as np
import orjson

from rasterpoly.core.jit import Array
from rasterpoly.export.geopackage.catalog import quoted

# A node is the tree's depth (in the root only), a count, and that many cells; all big-endian.
_CELL = np.dtype([("id", ">i8"), ("box", ">f4", 4)])
_NODES_AT_A_TIME = 2**10
_LINKS_AT_A_TIME = 2**16


def boxes_round(bounds: Array) -> Array:
    """West, east, south and north in single precision, rounded outwards."""
    with np.errstate(over="ignore"):
        exact = bounds[:, [0, 2, 1, 3]]
        boxes = exact.astype(np.float32)
        outwards = np.array([-np.inf, np.inf, -np.inf, np.inf], np.float32)
        is_inside = np.where(outwards < 0, boxes > exact, boxes < exact)
        return np.where(is_inside, np.nextafter(boxes, outwards), boxes)


def pack(database: sqlite3.Connection, name: str, boxes: Array) -> None:
    """Fill an empty tree with the boxes of rows 1, 2, 3 and so on. Those of NaN are left out."""
    nodes, links = quoted(f"{name}_node"), quoted(f"{name}_rowid")
    (node_bytes,) = database.execute(f"SELECT length(data) FROM {nodes}").fetchone()
    capacity = (node_bytes - 4) // _CELL.itemsize
    node = np.dtype([("depth", ">u2"), ("count", ">u2"), ("cells", _CELL, capacity)])
    ids = np.flatnonzero(~np.isnan(boxes[:, 0])) + 1
    boxes = boxes if len(ids) == len(boxes) else boxes[ids - 1]
    depth, unused_number = 0, 2
    while len(ids):
        count = math.ceil(len(ids) / capacity)
        is_root = count == 1
        numbers = np.arange(count) + (1 if is_root else unused_number)
        order = _in_tiles(boxes, capacity)
        covers = []
        for first in range(0, count, _NODES_AT_A_TIME):
            members = order[first * capacity : (first + _NODES_AT_A_TIME) * capacity]
            some = boxes.take(members, axis=0)
            data = _nodes_of(ids[members], some, node, depth if is_root else 0)
            database.executemany(
                f"INSERT OR REPLACE INTO {nodes} VALUES (?, ?)",
                zip(numbers[first : first + len(data)].tolist(), data, strict=True),
            )
            starts = np.arange(0, len(some), capacity)
            cover = np.minimum.reduceat(some, starts)
            cover[:, 1::2] = np.maximum.reduceat(some[:, 1::2], starts)
            covers.append(cover)
        holders = np.zeros(ids[-1] - ids[0] + 1, np.int64)
        holders[ids[order] - ids[0]] = numbers.repeat(capacity)[: len(ids)]
        _link(database, links, int(ids[0]), holders)
        if is_root:
            return
        ids, boxes, links = numbers, np.concatenate(covers), quoted(f"{name}_parent")
        depth, unused_number = depth + 1, unused_number + count


def _in_tiles(boxes: Array, capacity: int) -> Array:
    """An order in which each run of `capacity` boxes is compact: up one strip, then the next."""
    with np.errstate(over="ignore", invalid="ignore"):
        xs, ys = boxes[:, 0] + boxes[:, 1], boxes[:, 2] + boxes[:, 3]
    order = xs.argsort()
    size = capacity * math.ceil(math.sqrt(len(boxes) / capacity))
    for start in range(0, len(order), size):
        strip = order[start : start + size]
        strip[:] = strip[ys[strip].argsort()]
    return order


def _nodes_of(ids: Array, boxes: Array, node: np.dtype[np.void], depth: int) -> list[bytes]:
    (capacity,) = node["cells"].shape
    nodes = np.zeros(math.ceil(len(ids) / capacity), node)
    cells = np.zeros(len(nodes) * capacity, _CELL)
    cells["id"][: len(ids)], cells["box"][: len(ids)] = ids, boxes
    nodes["depth"], nodes["cells"] = depth, cells.reshape(-1, capacity)
    nodes["count"] = np.minimum(len(ids) - capacity * np.arange(len(nodes)), capacity)
    return list(nodes.view(f"V{node.itemsize}").tolist())


def _link(database: sqlite3.Connection, table: str, first_id: int, holders: Array) -> None:
    """Record the node that holds each id from the first on; 0 stands for none."""
    for start in range(0, len(holders), _LINKS_AT_A_TIME):
        some = holders[start : start + _LINKS_AT_A_TIME]
        database.execute(  # without "temp", a layer called json_each would hide the function
            f"INSERT INTO {table} SELECT key + ?, value FROM temp.json_each(?) WHERE value",
            (first_id + start, orjson.dumps(some, option=orjson.OPT_SERIALIZE_NUMPY).decode()),
        )
