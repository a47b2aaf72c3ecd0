#!/bin/sh
# Install the tools that the benchmarks compare with, apart from the project's environment:
# R's packages from conda-forge into $BVS_PEERS/r, and Python's into $BVS_PEERS/py.
set -eu

peers=${BVS_PEERS:-$(cd "$(dirname "$0")" && pwd)/.peers}

create() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "The peers need micromamba, mamba or conda on the PATH." >&2
        exit 1
    }
    "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

if ! "$peers/r/bin/Rscript" -e 'library(BMS); library(BoomSpikeSlab); library(MCMCpack); library(susieR)' >/dev/null 2>&1; then
    create "$peers/r" r-bms r-boomspikeslab r-mcmcpack r-susier
fi

if ! "$peers/py/bin/python" -c 'import causal_impact, panelkit' >/dev/null 2>&1; then
    create "$peers/py" python=3.13 pip  # bsts-causalimpact has no build for a later one.
    "$peers/py/bin/pip" install --quiet bsts-causalimpact panelkit
fi

echo "The peers are in $peers."
