"""Runs the binary, directly or through PyAirbyte, and keeps what passed in and out of it."""

import json
import os
import shlex
import subprocess
from collections import Counter
from dataclasses import dataclass

import airbyte
import duckdb
from airbyte_protocol.models import AirbyteMessage

from environment import BINARY

PAYLOAD_FIELDS = {"CONNECTION_STATUS": "connectionStatus"}

# Stands between PyAirbyte and the binary, and keeps a copy of each side of a `write`.
TAP = """#!/bin/bash
set -o pipefail
binary={binary} folder={folder}
[ "$1" = write ] || exec "$binary" "$@"
cp "$5" "$folder/catalog.json"
tee "$folder/sent.jsonl" | "$binary" "$@" | tee "$folder/printed.jsonl"
"""


def parse_output(text):
    """Parses every printed line with Airbyte's own models."""
    messages = [AirbyteMessage.model_validate_json(line) for line in text.split("\n")[:-1]]
    for message in messages:
        # The models allow unknown keys, so a payload under a wrong key would pass unseen.
        kind = message.type.value
        assert getattr(message, PAYLOAD_FIELDS.get(kind, kind.lower())) is not None
    assert text.endswith("\n")
    return messages


def errors_in(output):
    return [message.trace.error for message in parse_output(output.decode()) if message.trace]


class Input:
    """What a sync was sent: each stream's records, and the acknowledgements that are due."""

    def __init__(self, path):
        self.path = path
        self.records = {}
        self.checkpoints = {}
        uncovered = Counter()
        with path.open(encoding="utf-8") as lines:
            for message in map(json.loads, lines):
                if message["type"] == "RECORD":
                    record = message["record"]
                    self.records.setdefault(record["stream"], []).append(record["data"])
                    uncovered[record["stream"]] += 1
                elif message["type"] == "STATE":
                    state = message["state"]["stream"]
                    name = state["stream_descriptor"]["name"]
                    checkpoint = (state["stream_state"], uncovered.pop(name, 0))
                    self.checkpoints.setdefault(name, []).append(checkpoint)


@dataclass
class Sync:
    catalog: dict
    sent: Input
    printed: list

    def assert_every_state_came_back(self):
        echoed = {}
        for state in (message.state for message in self.printed if message.state):
            checkpoint = (
                state.stream.stream_state.model_dump(),
                state.destinationStats.recordCount,
            )
            echoed.setdefault(state.stream.stream_descriptor.name, []).append(checkpoint)
        assert echoed == self.sent.checkpoints


class Connector:
    def __init__(self, folder):
        self.folder = folder
        self.database = folder / "warehouse.duckdb"
        self.config = {"destination_path": str(self.database)}

    def run(self, command, *, catalog=None, stdin=b"", exit_code=0, env=None):
        arguments = [BINARY, command]
        if command != "spec":
            arguments += ["--config", self.save_config()]
        if catalog:
            arguments += ["--catalog", self._save("catalog.json", catalog)]
        env = os.environ | (env or {})
        done = subprocess.run(
            arguments, input=stdin, env=env, capture_output=True, timeout=600, check=False
        )
        assert (done.returncode, done.stderr) == (exit_code, b""), done.stdout[-2000:]
        return parse_output(done.stdout.decode())

    def pipe(self, catalog, sent):
        printed = self.run("write", catalog=catalog, stdin=sent.path.read_bytes())
        return Sync(catalog, sent, printed)

    def in_pyairbyte(self):
        tap = self.folder / "destination-motherduck"
        tap.write_text(
            TAP.format(binary=shlex.quote(str(BINARY)), folder=shlex.quote(str(self.folder)))
        )
        tap.chmod(0o755)
        return airbyte.get_destination(tap.name, local_executable=tap, config=self.config)

    def write_with_pyairbyte(self, source, **options):
        self.in_pyairbyte().write(source, **options)
        return Sync(
            json.loads((self.folder / "catalog.json").read_text()),
            Input(self.folder / "sent.jsonl"),
            parse_output((self.folder / "printed.jsonl").read_text(encoding="utf-8")),
        )

    def query(self, sql):
        config = {"autoinstall_known_extensions": False}
        with duckdb.connect(self.database, read_only=True, config=config) as connection:
            return connection.sql(sql).fetchall()

    def labels(self, table):
        return self.query(f"SELECT id, label FROM {table} ORDER BY id")

    def save_config(self):
        return self._save("config.json", self.config)

    def _save(self, name, contents):
        path = self.folder / name
        path.write_text(json.dumps(contents))
        return path
