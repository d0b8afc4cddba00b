"""Builds a random ONNX graph, and the inputs for several runs of it.

Every length is a tuple with an entry for each run, so a rule can pick attributes that suit all.
Floats start on a coarse grid, and a value knows whether it is still exact: only then may a step
such as Floor or ArgMax read it, since those turn the smallest rounding error into a large one.
"""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import helper, numpy_helper

RUNS = 3
OPSET = 23
GRID_BITS = 2
MAX_ELEMENTS = 6000
LENGTHS = (1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 8, 12, 16, 17, 33)


def fixed(length):
    return (length,) * RUNS


def is_fixed(length):
    return len(set(length)) == 1


def each(function, *lengths):
    """A function of lengths, run by run."""
    return tuple(map(function, *lengths))


def product(lengths):
    return each(lambda *factors: math.prod(factors), fixed(1), *lengths)


def replaced(shape, axis, *lengths):
    return [*shape[:axis], *lengths, *shape[axis + 1 :]]


@dataclass(frozen=True)
class Grid:
    """Says that every element is a multiple of 2**-bits, and at most `bound` in magnitude."""

    bits: int
    bound: float

    def __add__(self, other):
        return other and Grid(max(self.bits, other.bits), self.bound + other.bound)

    def __mul__(self, other):
        return other and Grid(self.bits + other.bits, self.bound * other.bound)


def widest(*values):
    """The grid of a result whose elements each come from one of these."""
    grids = [value.grid for value in values]
    if None in grids:
        return None
    return Grid(max(grid.bits for grid in grids), max(grid.bound for grid in grids))


@dataclass(eq=False)
class Value:
    name: str
    kind: str  # "float", or the name of a NumPy type
    shape: list
    grid: Grid | None  # None once it may have been rounded

    @property
    def rank(self):
        return len(self.shape)

    @property
    def ever_empty(self):
        return 0 in product(self.shape)


class Builder:
    def __init__(self, seed, float_type, significant_bits):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.float_type = np.dtype(float_type)
        self.significant_bits = significant_bits
        self.nodes, self.inputs, self.initializers = [], [], []
        self.feeds = [{} for _ in range(RUNS)]
        self.values = []  # those that later rules may read
        self.names = 0

    # Choices

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def axis(self, x):
        return self.random.randrange(x.rank)

    def spelled(self, axis, rank):
        """The axis, as often negative as not."""
        return self.pick(axis, axis - rank)

    def length(self, may_be_zero=False):
        if self.chance(0.65):
            return fixed(self.pick(*LENGTHS))
        options = (*LENGTHS, 0) if may_be_zero else LENGTHS
        return tuple(self.pick(*options) for _ in range(RUNS))

    def shape(self, rank, may_be_empty=False):
        while True:
            shape = [self.length(may_be_empty) for _ in range(rank)]
            if max(product(shape)) <= MAX_ELEMENTS // 3:
                return shape

    # Leaves

    def dtype(self, kind):
        return self.float_type if kind == "float" else np.dtype(kind)

    def onnx_type(self, kind):
        return helper.np_dtype_to_tensor_dtype(self.dtype(kind))

    def new_name(self):
        self.names += 1
        return f"v{self.names}"

    def constant(self, elements, kind="int64"):
        name = self.new_name()
        array = np.asarray(elements, self.dtype(kind))
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def leaf(self, kind, shape, draw, grid=None, constant=False):
        """An input, or if asked and possible a constant. `draw` takes a shape and the run."""
        runs = [tuple(length[run] for length in shape) for run in range(RUNS)]
        if constant and all(map(is_fixed, shape)):
            return Value(self.constant(draw(runs[0], 0), kind), kind, shape, grid)
        name = self.new_name()
        declared = [n[0] if is_fixed(n) and self.chance(0.8) else None for n in shape]
        self.inputs.append(helper.make_tensor_value_info(name, self.onnx_type(kind), declared))
        for run, lengths in enumerate(runs):
            self.feeds[run][name] = np.asarray(draw(lengths, run), self.dtype(kind))
        return Value(name, kind, shape, grid)

    def fresh(self, kind, shape, constant=False, extra_bits=0):
        """Random elements. Floats are at most 2 in magnitude, and halve with each extra bit."""
        low, high = {"bool": (0, 1), "uint8": (0, 255), "int8": (-64, 63)}.get(kind, (-8, 8))
        bits = GRID_BITS + extra_bits if kind == "float" else 0

        def draw(lengths, _):
            return self.numbers.integers(low, high + 1, lengths) / 2**bits

        return self.leaf(kind, shape, draw, Grid(bits, max(high, -low) / 2**bits), constant)

    def weight(self, *lengths, fan_in=1):
        """Small enough that sums of `fan_in` products stay near the size of their inputs."""
        shape = [fixed(length) for length in lengths]
        return self.fresh("float", shape, self.chance(0.85), fan_in.bit_length() // 2)

    def indices(self, length, shape, kind="int64"):
        """Positions in an axis of this length, from either end."""

        def draw(lengths, run):
            return self.numbers.integers(-length[run], length[run], lengths)

        return self.leaf(kind, shape, draw, constant=is_fixed(length) and self.chance(0.5))

    def operand(self, kind, shape):
        """A value that exists, a new leaf, or a transposed view of one."""
        known = [x for x in self.values if x.kind == kind and x.shape == shape]
        if known and self.chance(0.6):
            return self.pick(*known)
        if len(shape) > 1 and self.chance(0.2):
            stored = self.fresh(kind, shape[::-1], self.chance(0.3))
            return self.add("Transpose", [stored], like=stored, shape=shape)
        return self.fresh(kind, shape, self.chance(0.4))

    def broadcastable(self, kind, shape):
        """An operand that broadcasts to this shape."""
        if self.chance(0.6):
            shape = shape[self.random.randint(0, len(shape)) :]
            shape = [fixed(1) if self.chance(0.3) else length for length in shape]
        return self.operand(kind, shape)

    # Nodes

    def node(self, op, inputs, count=1, **attributes):
        """Adds a node on values or names, and returns the names of its outputs."""
        outputs = [self.new_name() for _ in range(count)]
        names = [x if isinstance(x, str) else x.name for x in inputs]
        self.nodes.append(helper.make_node(op, names, outputs, **attributes))
        return outputs

    def add(self, op, inputs, like, *, shape=None, kind=None, grid=..., **attributes):
        """Adds a node with one output, which is as `like` but for what is given."""
        (name,) = self.node(op, inputs, **attributes)
        kind = kind or like.kind
        grid = like.grid if grid is ... else grid
        if kind == "float" and grid and grid.bound * 2**grid.bits > 2**self.significant_bits:
            grid = None
        return Value(name, kind, like.shape if shape is None else shape, grid)

    def lengths_of(self, x, *axes):
        """The name of a vector that holds the product of these axes' lengths."""
        (shape,) = self.node("Shape", [x])
        result = None if axes else self.constant([1])
        for axis in axes:
            (length,) = self.node("Gather", [shape, self.constant([axis])])
            result = self.node("Mul", [result, length])[0] if result else length
        return result

    def model(self, outputs):
        declared = [
            helper.make_tensor_value_info(x.name, self.onnx_type(x.kind), [None] * x.rank)
            for x in outputs
        ]
        graph = helper.make_graph(self.nodes, "random", self.inputs, declared, self.initializers)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)
