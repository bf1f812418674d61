# The suites on other targets than a local file, and the long crash test.

# DuckLake's extensions are on PyPI only for this DuckDB, and load in no other version.
DUCKLAKE_VERSION := 1.5.5
DUCKLAKE_LIB_DIR := $(CACHE)/duckdb-$(DUCKLAKE_VERSION)-r.5
DUCKLAKE_EXTENSIONS := $(CACHE)/ducklake-extensions-$(DUCKLAKE_VERSION)
# The same binaries, started on the older library.
WITH_DUCKLAKE := LAKE_EXTENSIONS=$(DUCKLAKE_EXTENSIONS) \
	LD_LIBRARY_PATH=$(DUCKLAKE_LIB_DIR) DYLD_LIBRARY_PATH=$(DUCKLAKE_LIB_DIR)
# SeaweedFS is the S3 server. One on the PATH serves, and otherwise micromamba fetches it.
SEAWEEDFS_VERSION := 4.18
WEED := $(or $(shell command -v weed),$(CACHE)/seaweedfs-$(SEAWEEDFS_VERSION)/bin/weed)
INTEGRATION_TESTS := cargo test $(PREBUILT) --features test-hooks --test integration --
KILLS ?= 100

.PHONY: test-stand-in test-ducklake test-crash test-live ducklake-extensions

# MotherDuck's route through the connector, with an attached local file in place of the service.
test-stand-in: $(LIBRARY)
	TEST_TARGET=stand-in $(WITH_LIBRARY) $(INTEGRATION_TESTS) $(or $(ONLY),syncs:: analysts:: sync_command::states:: model::)

# $(call on_lake,KIND,FILTERS) gives that kind of lake to the tests that run on any target.
on_lake = PATH="$(dir $(WEED)):$$PATH" scripts/with-lake-servers.sh env TEST_TARGET=ducklake TEST_LAKE=$1 \
	$(WITH_DUCKLAKE) $(INTEGRATION_TESTS) --include-ignored $2

# The many sync tests take the kind that is quickest to start, unless TEST_LAKE names one.
test-ducklake: $(LIBRARY) ducklake-extensions $(WEED)
ifdef ONLY
	$(call on_lake,$(or $(TEST_LAKE),postgres+s3),$(ONLY))
else
	export MODEL_CASES=$${MODEL_CASES:-6}; \
	$(call on_lake,$(or $(TEST_LAKE),postgres+s3),ducklake:: model:: crash::a_kill)
	$(call on_lake,$(or $(TEST_LAKE),duckdb+folder),syncs:: sync_command::states::)
endif

# Goes on until KILLS processes have died by SIGKILL. CRASH_SEED picks other moments.
test-crash: $(LIBRARY)
	CRASH_KILLS=$(KILLS) $(WITH_LIBRARY) $(INTEGRATION_TESTS) --nocapture crash::random_kills

# Writes to a real account, in databases that it creates and drops.
test-live: $(LIBRARY)
	@test -n "$$MOTHERDUCK_TOKEN" || { echo "Set MOTHERDUCK_TOKEN to a read/write token." >&2; exit 1; }
	TEST_TARGET=live $(WITH_LIBRARY) $(INTEGRATION_TESTS) --include-ignored --show-output \
		$(or $(ONLY),motherduck::live:: syncs:: model::)

ducklake-extensions: $(DUCKLAKE_LIB_DIR)/$(LIBRARY_NAME) $(DUCKLAKE_EXTENSIONS)

$(DUCKLAKE_EXTENSIONS):
	scripts/fetch-ducklake.sh $(DUCKLAKE_VERSION) $@

$(CACHE)/seaweedfs-%/bin/weed:
	micromamba create --yes --quiet --prefix $(CACHE)/seaweedfs-$* --channel conda-forge seaweedfs=$*
