"""Imports run down the map in docs/modules.md, and never up, sideways or in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import bvs_pymc

LAYERS = [
    {"cli"},
    {"plots", "validation"},
    {"planning"},
    {"panel"},
    {"impact", "own_model"},
    {"families"},
    {"results"},
    {"storage"},
    {"engines"},
    {"design"},
    {"priors", "datasets"},
    {"support"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(bvs_pymc.__file__).parent
MODULES = {
    tuple(
        part for part in path.relative_to(PACKAGE).with_suffix("").parts if part != "__init__"
    ): path
    for path in PACKAGE.rglob("*.py")
}


def imported(path):
    """The package's modules that a file imports anywhere, in a function too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("bvs_pymc."):
            module = tuple(node.module.split(".")[1:])
            for alias in node.names:
                yield (*module, alias.name) if (*module, alias.name) in MODULES else module


IMPORTS = {module: set(imported(path)) for module, path in MODULES.items() if module}
PAIRS = [(source, target) for source, targets in IMPORTS.items() for target in targets]


def test_imports_run_down():
    assert len(PAIRS) > 500
    assert not [(s, t) for s, t in PAIRS if s[0] != t[0] and DEPTH[t[0]] <= DEPTH[s[0]]]


def test_there_is_no_cycle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(IMPORTS)


@pytest.mark.parametrize("folder", ["engines", "families"])
def test_no_engine_or_family_imports_another(folder):
    apart = {(folder, path.parent.name) for path in (PACKAGE / folder).glob("*/__init__.py")}
    apart -= {("engines", "modes")}  # the search, from which both samplers start
    assert len(apart) >= 3
    assert not [(s, t) for s, t in PAIRS if s[:2] != t[:2] and {s[:2], t[:2]} <= apart]


def test_the_enumerator_shares_no_evidence_with_the_samplers():
    samplers = {"gibbs", "compound", "modes", "kalman", "search", "latent", "declaration"}
    assert not [(s, t) for s, t in PAIRS if "exact" in s and samplers & set(t)]
