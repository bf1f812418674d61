"""A file that the connector wrote reads the same in older and newer DuckDB."""

import json
import subprocess

from environment import VENVS

# Runs under each version. Prints that version, then a digest of each column of each table.
READER = """
import json, sys, duckdb
file = duckdb.connect(sys.argv[1], read_only=True, config={"autoinstall_known_extensions": False})
file.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
digest = '''SELECT count(*), md5(string_agg(coalesce(COLUMNS(*)::VARCHAR, 'NULL') ORDER BY _airbyte_raw_id))
            FROM query_table(?)'''
tables = [name for (name,) in file.sql("SHOW TABLES").fetchall()]
print(json.dumps([duckdb.__version__, {name: file.execute(digest, [name]).fetchone() for name in tables}]))
"""


def contents_under(version, database):
    command = [VENVS / f"duckdb-{version}/bin/python", "-c", READER, database]
    actual_version, contents = json.loads(subprocess.check_output(command))
    assert actual_version.startswith(version)
    return contents


def test_every_version_reads_the_same(connector, faker_recording, smoke_test_source):
    # Faker brings compressed row groups and, merged twice, deleted rows. The other brings types.
    for _ in range(2):
        catalog = faker_recording.catalog(destination_sync_mode="append_dedup")
        connector.pipe(catalog, faker_recording.output)
    connector.write_with_pyairbyte(smoke_test_source, cache=False, state_cache=False)

    own = contents_under("1.5", connector.database)
    assert own["users"][0] == len(faker_recording.output.records["users"])
    assert own["time_types"][0] > 0
    assert contents_under("1.4", connector.database) == own
    assert contents_under("2.0", connector.database) == own


def test_every_version_reads_large_rows_the_same(connector):
    # These get the older storage version, small row groups, and ZSTD.
    stream = {"name": "pages", "json_schema": {}}
    catalog = {"streams": [{"stream": stream, "destination_sync_mode": "append"}]}
    records = ({"stream": "pages", "data": {"text": f"page {n} " * 40}} for n in range(25_000))
    lines = (json.dumps({"type": "RECORD", "record": record}) for record in records)
    connector.run("write", catalog=catalog, stdin="\n".join(lines).encode())

    own = contents_under("1.5", connector.database)
    assert own["pages"][0] == 25_000
    assert contents_under("1.4", connector.database) == own
    assert contents_under("2.0", connector.database) == own
