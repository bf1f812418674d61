# The suites on other targets than a local file, and the long crash test.

# DuckLake's extension is on PyPI only for this DuckDB, and loads in no other version.
DUCKLAKE_VERSION := 1.5.5
DUCKLAKE_LIB_DIR := $(CACHE)/duckdb-$(DUCKLAKE_VERSION)-r.5
DUCKLAKE_FILE := $(CACHE)/ducklake-$(DUCKLAKE_VERSION)/ducklake.duckdb_extension
INTEGRATION_TESTS := cargo test $(PREBUILT) --features test-hooks --test integration --
KILLS ?= 100

.PHONY: test-stand-in test-ducklake test-crash test-live

# MotherDuck's route through the connector, with an attached local file in place of the service.
test-stand-in: $(LIBRARY)
	TEST_TARGET=stand-in $(WITH_LIBRARY) $(INTEGRATION_TESTS) $(or $(ONLY),syncs:: sync_command::states:: model::)

# The same binaries, started on the older library.
test-ducklake: $(LIBRARY) $(DUCKLAKE_LIB_DIR)/$(LIBRARY_NAME) $(DUCKLAKE_FILE)
	TEST_TARGET=ducklake DUCKLAKE_EXTENSION=$(DUCKLAKE_FILE) \
	LD_LIBRARY_PATH=$(DUCKLAKE_LIB_DIR) DYLD_LIBRARY_PATH=$(DUCKLAKE_LIB_DIR) \
	$(INTEGRATION_TESTS) --include-ignored $(or $(ONLY),syncs:: motherduck::ducklake::)

# Goes on until KILLS processes have died by SIGKILL. CRASH_SEED picks other moments.
test-crash: $(LIBRARY)
	CRASH_KILLS=$(KILLS) $(WITH_LIBRARY) $(INTEGRATION_TESTS) --nocapture crash::random_kills

# Writes to a real account, in databases that it creates and drops.
test-live: $(LIBRARY)
	@test -n "$$MOTHERDUCK_TOKEN" || { echo "Set MOTHERDUCK_TOKEN to a read/write token." >&2; exit 1; }
	TEST_TARGET=live $(WITH_LIBRARY) $(INTEGRATION_TESTS) --include-ignored --show-output \
		$(or $(ONLY),motherduck::live:: syncs:: model::)

$(DUCKLAKE_FILE):
	scripts/fetch-ducklake.sh $(DUCKLAKE_VERSION) $(@D)
