# Each target makes its own virtual environment under .build/, and needs only Python and make.
PYTHON ?= python3
PYTEST_ARGS ?= -n 3

.PHONY: test lint demo clean

test: .build/test/ready
	.build/test/bin/python -m pytest $(PYTEST_ARGS)

lint: .build/lint/ready
	.build/lint/bin/ruff format --check
	.build/lint/bin/ruff check
	.build/lint/bin/mypy
	.build/lint/bin/lint-imports

demo: .build/demo/ready
	.build/demo/bin/oko demo

clean:
	rm -rf .build dist

.build/test/ready: EXTRAS = [test]
.build/lint/ready: EXTRAS = [lint]
.build/%/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS)'
	touch $@
