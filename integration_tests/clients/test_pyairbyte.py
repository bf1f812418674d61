"""PyAirbyte drives the binary, by each route and write strategy, twice."""

import airbyte
import pytest
from airbyte.strategies import WriteStrategy

from oracle import assert_tables_match


def usable_streams(source, route, strategy):
    """Leaves out what PyAirbyte itself refuses, before the destination starts."""
    streams = set(source.get_available_streams())
    if route == "cache":
        streams.discard("special_number_values")  # 1.8e308 overflows the cache's DECIMAL(38,9).
    if strategy == "merge":
        streams.discard("schema_with_no_primary_key")
    return sorted(streams)


@pytest.mark.parametrize("strategy", ["append", "merge", "replace"])
@pytest.mark.parametrize("route", ["direct", "cache"])
@pytest.mark.parametrize("source_fixture", ["faker_source", "smoke_test_source"])
def test_tables_hold_what_was_sent(request, connector, source_fixture, route, strategy):
    source = request.getfixturevalue(source_fixture)
    streams = usable_streams(source, route, strategy)
    cache = airbyte.new_local_cache(cache_dir=connector.folder / "cache")
    syncs = []
    for _ in range(2):
        sync = connector.write_with_pyairbyte(
            source,
            streams=streams,
            cache=cache if route == "cache" else False,
            state_cache=cache,
            write_strategy=WriteStrategy(strategy),
            force_full_refresh=strategy == "replace",
        )
        assert set(sync.sent.records) == set(streams) - {"empty_stream"}
        sync.assert_every_state_came_back()
        syncs = [sync] if strategy == "replace" else [*syncs, sync]
        assert_tables_match(connector.database, syncs, deduplicated=strategy == "merge")


def test_check_passes_and_fails_with_the_connectors_reason(connector):
    connector.in_pyairbyte().check()

    connector.database.write_text("These are not the bytes of a database.")
    with pytest.raises(airbyte.exceptions.AirbyteConnectorCheckFailedError, match="warehouse"):
        connector.in_pyairbyte().check()
