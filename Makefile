# Each target makes its own environment, so a fresh clone needs only Python 3.14 and make.
PYTHON ?= $(shell for name in python3.14 python3; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null \
	&& echo $$name && break; done)
PYTEST := OPENBLAS_NUM_THREADS=1 .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup
KERNEL_TESTS := $(addprefix tests/, linear/test_sweep.py linear/test_enumerator.py \
	linear/test_hard_inputs.py linear/test_hard_posteriors.py design/test_priors.py \
	ordinal/test_samplers.py ordinal/test_likelihood.py series/test_kalman.py \
	series/test_routes.py series/test_counts.py glm/test_samplers.py compound/test_coordinates.py)

.PHONY: demo test test-all test-bounds lint docs notebooks benchmarks

demo: .venv-demo/installed
	.venv-demo/bin/bvs linear data/cystfibr.csv "pemax ~ ." \
		--slab "GPrior(25)" --method compound --check --seed 1 --out demo

test: .venv/installed
	$(PYTEST) -m 'not slow'

test-all: test
	$(PYTEST) -m slow

# Compiled code does not check its indices. This runs it again with the checks, in another cache.
test-bounds: .venv/installed
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$$(mktemp -d)" OPENBLAS_NUM_THREADS=1 \
		.venv/bin/pytest $(KERNEL_TESTS) -k 'not (compound or million or calibrat)'

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

docs: .venv/installed
	.venv/bin/sphinx-build --fail-on-warning --quiet docs docs/_build

notebooks: .venv/installed
	PATH="$(CURDIR)/.venv/bin:$$PATH" jupyter execute --inplace notebooks/*.ipynb

# `make benchmarks ONLY="enumeration glm"` runs some of them.
benchmarks: .venv/installed
	.venv/bin/pip install --quiet --editable ".[benchmarks]"
	bash benchmarks/peers.sh
	.venv/bin/python -m benchmarks $(ONLY)

.venv/installed: EXTRAS = [dev]
.venv/installed .venv-demo/installed: pyproject.toml
	@test -n "$(PYTHON)" || { echo "Python 3.14 is needed: set PYTHON=..."; exit 1; }
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable ".$(EXTRAS)"
	touch $@
