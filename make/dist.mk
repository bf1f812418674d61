# What ships besides the image: an archive and a wheel, each with the binary and DuckDB's library.

VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' Cargo.toml)
DIST_NAME := destination-motherduck-$(VERSION)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)
DIST_STAGE := $(TARGET_DIR)/dist/$(DIST_NAME)
ARCHIVE := dist/$(DIST_NAME).tar.gz
WHEEL_STAGE := $(TARGET_DIR)/dist/wheel
WHEEL_PATTERN := dist/destination_motherduck-*.whl

.PHONY: install dist wheel test-dist

# `make install FOLDER=/opt/destination-motherduck` copies there all that the binary needs.
install: build
	mkdir -p $(or $(FOLDER),$(error Say where: make install FOLDER=/some/folder))
	cp $(BINARY) $(LIBRARY) LICENSE $(FOLDER)/
	cp $(DUCKDB_LIB_DIR)/LICENSE $(FOLDER)/LICENSE-duckdb

dist:
	rm -rf $(DIST_STAGE)
	$(MAKE) install FOLDER=$(DIST_STAGE)
	mkdir -p dist $(DIST_STAGE)/examples
	cp README.md $(DIST_STAGE)/
	cp examples/*.json examples/*.jsonl $(DIST_STAGE)/examples/
	tar -czf $(ARCHIVE) --owner=0 --group=0 -C $(dir $(DIST_STAGE)) $(DIST_NAME)

wheel:
	rm -rf $(WHEEL_STAGE) $(WHEEL_PATTERN)
	$(MAKE) install FOLDER=$(WHEEL_STAGE)
	mkdir -p dist
	python3 scripts/make_wheel.py $(WHEEL_STAGE) dist

test-dist: dist query-example
	integration_tests/shipping/archive.sh $(ARCHIVE) $(QUERY)
