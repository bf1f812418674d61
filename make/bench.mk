# make bench ONLY=narrow,history RUNS=1   chooses cases or groups, and how often each side runs
# make bench SIZE=0.05                    is a quick trial on a twentieth of the records
# make bench SEEDS=1,2,3                  draws other shapes; the default ones are for reporting, not for tuning
# make bench AGAINST=path/to/binary       compares with another build, in place of read_ndjson
# make bench-report                       prints the tables of docs/performance.md and draws its chart
# make bench-scale                        runs large loads at ten times the size, in a container's memory

.PHONY: bench bench-report bench-scale stand-in-binary

bench-report: RUNS ?= 1
bench-report: CHART ?= docs/performance.svg
bench-report: ONLY ?= later-syncs,history,loads,options
bench-scale: RUNS ?= 1
bench-scale: SIZE ?= 10
bench-scale: SEEDS ?= 101
bench-scale: ONLY ?= narrow,nested,wide,dedup,chatty,200-streams
bench-scale: BENCH_FLAGS := --container

# The groups for other targets need more, which is fetched or built only if they are to run.
STAND_IN_PROFILE ?= quick
chooses = $(if $(ONLY),$(findstring $1,$(ONLY))$(findstring $2,$(ONLY)),all)
bench: $(if $(call chooses,motherduck,md-),stand-in-binary) $(if $(call chooses,ducklake,lake-),ducklake-extensions)
bench: BENCH_FLAGS = --lake-library=$(DUCKLAKE_LIB_DIR) --lake-extensions=$(DUCKLAKE_EXTENSIONS) \
	--stand-in-binary=$(TARGET_DIR)/$(STAND_IN_PROFILE:dev=debug)/destination-motherduck

stand-in-binary: $(LIBRARY)
	cargo build $(PREBUILT) --features test-hooks --profile $(STAND_IN_PROFILE)

bench bench-report bench-scale: $(LIBRARY)
	mkdir -p $(TARGET_DIR)/release
	cp -p $(LIBRARY) $(TARGET_DIR)/release/
	$(WITH_LIBRARY) cargo bench $(PREBUILT) --bench sync -- --folder $(TARGET_DIR)/bench $(BENCH_FLAGS) \
		$(addprefix --only=,$(ONLY)) $(addprefix --runs=,$(RUNS)) $(addprefix --seeds=,$(SEEDS)) \
		$(addprefix --size=,$(SIZE)) $(addprefix --chart=,$(CHART)) $(addprefix --against=,$(AGAINST))
