"""Run another tool in its own environment, which ``benchmarks/peers.sh`` installs."""

import os
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

_HERE = Path(__file__).parent
_PEERS = Path(os.environ.get("BVS_PEERS", _HERE / ".peers"))
_INTERPRETERS = {".R": _PEERS / "r/bin/Rscript", ".py": _PEERS / "py/bin/python"}


def run_peer(script: str, data: pd.DataFrame, *arguments: object) -> pd.DataFrame:
    """Run ``peer_scripts/<script> DATA.csv RESULT.csv ARGUMENTS...``, and return its result.

    The script times its own call of the peer, so starting it and reading the data do not count.
    """
    interpreter = _INTERPRETERS[Path(script).suffix]
    if not interpreter.exists():
        raise SystemExit(f"{interpreter} is missing: run benchmarks/peers.sh, or set BVS_PEERS.")
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "data.csv"), Path(folder, "result.csv")
        data.to_csv(given, index=False)
        command = [interpreter, _HERE / "peer_scripts" / script, given, result, *arguments]
        run = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if run.returncode:
            raise SystemExit(f"{script} failed:\n{run.stderr}")
        return pd.read_csv(result)
