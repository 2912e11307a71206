"""The package is laid out as docs/design.md draws it."""

import ast
import re
import sys
from collections import Counter
from graphlib import TopologicalSorter

import rasterpoly
from tests.common import ROOT

# A folder may import those in the tiers before its own, and no other in its own tier.
TIERS = [
    ["core"],
    ["pipeline", "crossing"],
    ["geodesy"],
    ["adapters"],
    ["export"],
    ["run"],
    ["joins", "zonal", "masks", "textures"],
    ["cli"],
]
TIER_OF = {folder: tier for tier, folders in enumerate(TIERS) for folder in folders}
KERNELS_ONLY = ("rasterpoly.pipeline", "rasterpoly.crossing", "rasterpoly.textures.shaping")
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in ROOT.glob("rasterpoly/*/**/*.py")
}


def imports_of(module):
    """At its top or inside a function."""
    found = set()
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            found.update(each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for name in (f"{node.module}.{each.name}" for each in node.names):
                found.add(name if name in TREES else node.module)
    return found


def test_the_top_holds_only_folders_and_none_hides_a_function():
    top = {path.stem for path in ROOT.glob("rasterpoly/*.py")}
    assert top == {"__init__", "__main__"}
    assert {module.split(".")[1] for module in TREES} == set(TIER_OF)
    assert set(TIER_OF).isdisjoint(rasterpoly.__all__)


def test_imports_run_one_way_and_features_stay_apart():
    imports = {module: imports_of(module) for module in TREES}
    TopologicalSorter(imports).prepare()  # a circle is an error that lists its modules
    for module, names in imports.items():
        own = module.split(".")[1]
        for name in names & TREES.keys():
            other = name.split(".")[1]
            assert other == own or TIER_OF[other] < TIER_OF[own], f"{module} imports {name}"


def test_the_kernels_know_only_numpy_and_numba():
    for module in filter(lambda name: name.startswith(KERNELS_ONLY), TREES):
        for name in imports_of(module):
            is_basic = name.split(".")[0] in {"numpy", "numba", *sys.stdlib_module_names}
            is_ours = name.startswith((*KERNELS_ONLY, "rasterpoly.core"))
            assert is_basic or (is_ours and "geometries" not in name), f"{module} imports {name}"


def test_only_the_commands_know_their_flags():
    for module in filter(lambda name: not name.startswith("rasterpoly.cli"), TREES):
        for node in ast.walk(TREES[module]):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert not re.search(r"(^|[ (])--([a-z]|$)", node.value), f"{module}: {node.value}"


def test_no_two_types_share_a_name():
    names = Counter(
        node.name.lstrip("_")
        for tree in TREES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_geodesy_reprojects():
    for module, tree in TREES.items():
        calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
        called = {each.attr for each in calls if isinstance(each, ast.Attribute)}
        assert module == "rasterpoly.geodesy.crs" or called.isdisjoint({"from_crs", "to_crs"})
