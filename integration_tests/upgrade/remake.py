"""Remakes the archives in this folder. Usage: remake.py <the binary of version 0.1.0, commit 3da0399>."""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
UNZONED = {"type": "string", "format": "date-time", "airbyte_type": "timestamp_without_timezone"}
# More than the connector keeps in memory, so that an overwrite is staged.
OVERWRITE_ROWS = 400_000


def stream(name, mode, key_type=INTEGER, key=("id",), **others):
    properties = {"id": key_type, "version": INTEGER, "label": STRING, "_ab_cdc_deleted_at": STRING}
    return {
        "stream": {"name": name, "json_schema": {"type": "object", "properties": properties}},
        "sync_mode": "full_refresh" if mode == "overwrite" else "incremental",
        "destination_sync_mode": mode,
        "primary_key": [key],
        "cursor_field": ["version"],
        **others,
    }


def record(name, key, version, label, **others):
    data = {"id": key, "version": version, "label": label, **others}
    return {
        "type": "RECORD",
        "record": {"stream": name, "data": data, "emitted_at": 1_700_000_000_000},
    }


def state(name):
    return {
        "type": "STATE",
        "state": {"type": "STREAM", "stream": {"stream_descriptor": {"name": name}}},
    }


def write(folder, streams, messages, *, kill=False):
    """Runs a sync to its end, or kills it once it has echoed every state."""
    (folder / "config.json").write_text(json.dumps({"destination_path": "./warehouse.duckdb"}))
    (folder / "catalog.json").write_text(json.dumps({"streams": streams}))
    command = [
        Path(sys.argv[1]).resolve(),
        "write",
        "--config",
        "config.json",
        "--catalog",
        "catalog.json",
    ]
    lines = "".join(json.dumps(message) + "\n" for message in messages)
    if not kill:
        subprocess.run(command, cwd=folder, input=lines, text=True, check=True)
        return
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as sync:
        sync.stdin.write(lines)
        sync.stdin.flush()
        awaited = sum(message["type"] == "STATE" for message in messages)
        while awaited:
            awaited -= json.loads(sync.stdout.readline())["type"] == "STATE"
        sync.kill()


def clean(folder):
    nested = {"type": "object", "properties": {"inner": INTEGER}}
    keys = {
        "append": (stream("append", "append"), [1, 2]),
        "dedup": (stream("dedup", "append_dedup"), [1, 2]),
        "overwrite": (stream("overwrite", "overwrite"), [1, 2]),
        "nulled": (stream("nulled", "append_dedup"), [2**64 - 1, 2**64 - 2]),
        "rounded": (
            stream("rounded", "append_dedup", UNZONED),
            [f"2024-03-01T09:00:00.000000{n}" for n in (1, 2)],
        ),
        "offset": (
            stream("offset", "append_dedup", UNZONED),
            [f"2024-03-0{n}T09:00:00+02:00" for n in (1, 2)],
        ),
        "unsorted": (
            stream("unsorted", "append", {"type": "object"}),
            [{"b": n, "a": 0} for n in (1, 2)],
        ),
        "nested": (
            stream("nested", "append_dedup", nested, ("id", "inner")),
            [{"inner": n} for n in (1, 2)],
        ),
    }
    messages = []
    for name, (_, (changing, lasting)) in keys.items():
        # That version stored a key that did not fit once for each record.
        messages += [record(name, changing, 1, "old"), record(name, changing, 2, "old")]
        messages.append(record(name, lasting, 1, "kept"))
    write(folder, [entry for entry, _ in keys.values()], messages)


def killed(folder):
    def streams(generation):
        refresh = {
            "generation_id": generation,
            "minimum_generation_id": generation,
            "sync_id": 100 + generation,
        }
        return [
            stream("append", "append"),
            stream("dedup", "append_dedup"),
            stream("refresh", "append", **refresh),
            stream("refresh_dedup", "append_dedup", **refresh),
            stream("overwrite", "overwrite"),
        ]

    names = [entry["stream"]["name"] for entry in streams(0)]
    write(folder, streams(0), [record(name, key, 1, "old") for name in names for key in (0, 1, 2)])
    messages = [record("overwrite", 1, 1, "staged")] * OVERWRITE_ROWS
    for name in names[:-1]:
        deletion = record(name, 2, 2, "deleted", _ab_cdc_deleted_at="2024-05-06")
        messages += [
            record(name, 1, 3, "staged"),
            record(name, 1, 2, "stale"),
            deletion,
            state(name),
        ]
    write(folder, streams(2), messages, kill=True)


for fill in (clean, killed):
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        with tarfile.open(Path(__file__).with_name(f"{fill.__name__}.tar.gz"), "w:gz") as archive:
            for file in sorted(Path(scratch).glob("warehouse.duckdb*")):
                archive.add(file, file.name)
