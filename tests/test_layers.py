"""Imports run down the list in docs/modules.md, and never up or between the routes."""

import ast
from pathlib import Path

import bvs_pymc

LAYERS = [
    {"cli"},
    {"plots"},
    {"storage"},
    {"impact", "own_model"},
    {"models"},
    {"results"},
    {"compound", "gibbs", "exact"},
    {"kernels", "modes"},
    {"state"},
    {"design", "regression"},
    {"priors", "outputs", "mixture", "datasets"},
    {"work", "compiled", "dependence"},
    {"arguments", "arrays", "files", "printable", "progress"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
# A result's `save` method hands the result up to the code that also loads it.
SAVING = {("results/fit.py", "storage"), ("impact/result.py", "storage")}
PACKAGE = Path(bvs_pymc.__file__).parent


def imports():
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("bvs_pymc."):
                yield path.relative_to(PACKAGE), node.module.split(".")[1]


def test_imports_run_one_way():
    wrong = [
        (path.as_posix(), target)
        for path, target in imports()
        if (source := Path(path.parts[0]).stem) != target and DEPTH[target] <= DEPTH[source]
    ]
    assert set(wrong) == SAVING


def test_the_enumerator_shares_no_kernel_with_the_samplers():
    assert "kernels" not in {target for path, target in imports() if path.parts[0] == "exact"}
