"""Installed outside the checkout, from a wheel or from git, the package runs its main job."""

import ast
import json
import re
import shutil
import site
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
JOB = """
import json, bvs_pymc as bvs
fit = bvs.Linear("pemax ~ .", bvs.load_data("cystfibr")).fit("exact")
print(json.dumps([bvs.__file__, bvs.__version__, fit.inclusion["weight"]]))
"""


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    [built] = folder.glob("*.whl")
    assert {"bvs_pymc/py.typed", "bvs_pymc/data/README.md"} < set(zipfile.ZipFile(built).namelist())
    return built


def git_url(folder):
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("this is no git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy(source, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    python, script = tmp_path / "env/bin/python", tmp_path / "env/bin/bvs"
    run(python, "-m", "pip", "install", "--no-deps", source(tmp_path), cwd=tmp_path)
    # The dependencies are borrowed from this environment, after the installed copy on the path.
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    location, version, weight = json.loads(run(python, "-c", JOB, cwd=tmp_path))
    assert Path(location).is_relative_to(packages)
    assert (packages / f"bvs_pymc-{version}.dist-info").exists()
    assert weight == pytest.approx(0.64095105)
    data = packages / "bvs_pymc/data/cystfibr.csv"
    run(script, "linear", data, "pemax ~ .", "--method", "exact", "--out", "out", cwd=tmp_path)
    assert "weight" in (tmp_path / "out/report.html").read_text("utf-8")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_whatever_is_imported_is_declared_with_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    # IPython is imported only inside a notebook, where it is already running.
    requirements = project["dependencies"] + project["optional-dependencies"]["notebook"]
    declared = {re.match(r"[\w-]+", r)[0].replace("-", "_") for r in requirements if ">=" in r}
    names = {name for path in (ROOT / "bvs_pymc").rglob("*.py") for name in imported(path)}
    assert {name.lower() for name in names - sys.stdlib_module_names} - declared == {"bvs_pymc"}
