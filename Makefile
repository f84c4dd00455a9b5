# Each target makes its own virtual environment under .build/, and needs only Python and make.
PYTHON ?= python3
PYTEST_ARGS ?= -n 3 --dist worksteal

.PHONY: test test-slow lint demo clean

test: MARKS = not slow
test-slow: MARKS = slow
test test-slow: .build/test/ready
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	HOME="$$scratch" OKO_HOME="$$scratch/oko" \
	.build/test/bin/python -m pytest -m '$(MARKS)' $(PYTEST_ARGS)

lint: .build/lint/ready
	.build/lint/bin/ruff format --check
	.build/lint/bin/ruff check
	.build/lint/bin/mypy
	.build/lint/bin/lint-imports

demo: .build/demo/ready
	.build/demo/bin/oko demo --recorded

clean:
	rm -rf .build dist

.build/test/ready: EXTRAS = [test]
.build/lint/ready: EXTRAS = [lint]
.build/%/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS)'
	touch $@
