# Tests with Airbyte's real clients, and the checks of their code. These need Python 3.11.

CLIENTS := integration_tests/clients
VENVS := $(CACHE)/venvs
CLIENT_SCRATCH := $(abspath $(TARGET_DIR)/clients)

.PHONY: test-clients first-sync-picture lint-python

# `make test-clients ONLY=faker` runs the tests whose name holds that word.
test-clients: wheel $(addprefix venv-,pyairbyte dbt faker file duckdb-1.4 duckdb-1.5 duckdb-2.0)
	mkdir -p $(CLIENT_SCRATCH)
	DESTINATION_BINARY=$(abspath $(BINARY)) VENVS=$(VENVS) WHEEL=$$(realpath $(WHEEL_PATTERN)) \
	AIRBYTE_OFFLINE_MODE=1 DO_NOT_TRACK=1 NO_LIVE_PROGRESS=1 \
	AIRBYTE_PROJECT_DIR=$(CLIENT_SCRATCH) AIRBYTE_LOGGING_ROOT=$(CLIENT_SCRATCH)/logs \
	$(VENVS)/pyairbyte/bin/pytest -p no:cacheprovider --disable-warnings $(CLIENTS) -k '$(ONLY)'

first-sync-picture: build venv-faker
	python3 scripts/draw_first_sync.py $(BINARY) $(VENVS)/faker/bin/source-faker >docs/first-sync.svg

# Only Python outside the tests is type-checked.
lint-python: TYPED_FILES = $(shell git ls-files '*.py' ':!integration_tests')
lint-python: venv-lint
	$(VENVS)/lint/bin/ruff check --no-cache
	$(VENVS)/lint/bin/ruff format --no-cache --check
	$(if $(TYPED_FILES),$(VENVS)/lint/bin/mypy --strict --cache-dir $(TARGET_DIR)/mypy $(TYPED_FILES))

venv-%:
	@scripts/python-env.sh $(CLIENTS)/requirements/$*.txt $(VENVS)/$*
