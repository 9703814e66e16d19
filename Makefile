PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv-oldest

# Between them, these use every dependency. They leave out long learning runs and fuzzing.
QUICK_TESTS := tests/agents tests/deep tests/universal tests/experiments tests/formats tests/sb3 tests/wrappers tests/evaluation \
	tests/endless tests/safety tests/languages tests/test_docs.py tests/test_interface.py tests/test_reference.py \
	--ignore-glob='*/test_learning.py' --ignore-glob='*/test_fuzz.py'
# CliffWalking-v1 is newer than the oldest Gymnasium.
QUICK_TESTS += --deselect tests/experiments/test_sweep.py::test_without_a_positive_optimum
QUICK_TESTS += --deselect 'tests/test_docs.py::test_examples[docs/safety.md]'
# It makes warnings errors, and the oldest Matplotlib calls what pyparsing has deprecated.
QUICK_TESTS += --deselect tests/experiments/test_results.py::test_a_title_is_never_read_as_math

.PHONY: demo test lint reference oldest

demo: .venv/has-draw
	$(BIN)/rewardspec reproduce office

test: .venv/has-dev
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/has-dev
	$(BIN)/python scripts/reference.py

oldest: $(OLDEST)/installed
	$(OLDEST)/bin/python -m pytest $(QUICK_TESTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo leaves out the development set, which holds PyTorch and JAX.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

# Each direct dependency at its lowest allowed version. They have wheels for Python 3.11, not 3.13.
# Minari is left out, since it needs a later NumPy than our lowest. gymnax is tested here alone, since
# it holds Gymnasium back.
$(OLDEST)/installed: pyproject.toml scripts/oldest.py
	test -d $(OLDEST) || $(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python scripts/oldest.py > $(OLDEST)/pins.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/pins.txt \
		--editable ".[draw,deep,sb3,cluster,mujoco]" gymnax hypothesis minigrid pettingzoo pytest sb3-contrib
	touch $@
