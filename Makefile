PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses 2 --ignore tests/test_example.py \
	--ignore tests/test_slurm.py --ignore tests/test_h100.py

.PHONY: run test test-slow lint benchmark paper-small example test-slurm test-h100

run: $(VENV)/.installed
	$(BIN)/brokerjax train $(ARGS)

test: $(VENV)/.installed-dev
	$(PYTEST) --dist loadfile -m 'not slow' $(ARGS)

test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every experiment of the published study, far too short to mean anything.
paper-small: $(VENV)/.installed
	$(BIN)/brokerjax sweep train/paper.yaml --out $(or $(OUT),runs/paper-small) seeds=2 \
		training.transitions=5000 training.validations=1 \
		evaluation.paths=16 evaluation.selection_paths=16 evaluation.validation_paths=16

# Apart from `make test`, because it needs PyTorch.
example: $(VENV)/.installed-dev $(VENV)/.installed-benchmark
	$(BIN)/pytest tests/test_example.py

# Apart from `make test`, because it needs root and Slurm's packages.
test-slurm: $(VENV)/.installed-dev
	$(BIN)/pytest tests/test_slurm.py

# Apart too, because it installs CUDA's libraries. This JAX is the one whose counts the docs give.
test-h100:
	$(PYTHON) -m venv $(VENV)-cuda
	$(VENV)-cuda/bin/pip install --quiet --editable . pytest pytest-xdist hypothesis \
		'jax[cuda13]==0.11.2' flax==0.12.12 $(shell grep ^tfp-nightly constraints.txt)
	$(VENV)-cuda/bin/pytest --numprocesses 2 -rP tests/test_h100.py

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python scripts/benchmark.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
