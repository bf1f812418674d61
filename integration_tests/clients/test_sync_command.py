"""`sync` runs real sources over several days of changes, a failure and a kill."""

import csv
import json
import re
import subprocess
import time
from pathlib import Path

import pytest

import sources
from environment import BINARY, VENVS
from shop_api import API_KEY, ShopApi


class SyncCommand:
    def __init__(self, connector, source):
        self.source_config = connector.folder / "source.json"
        files = ["--source-config", self.source_config, "--config", connector.save_config()]
        self._command = [BINARY, "sync", "--source", source, *files]
        self.process = self.output = None

    def configure(self, config):
        self.source_config.write_text(json.dumps(config))

    def run(self, *options, exit_code=0):
        """Returns the records received for each stream, by the closing table."""
        command = [*self._command, *options]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self.output, _ = self.process.communicate(timeout=600)
        assert self.process.returncode == exit_code, self.output
        rows = re.findall(r"^(\w+) +\w+\.\w+ +[a-z+ ]+? +([\d,]+) ", self.output, re.MULTILINE)
        return {stream: int(count.replace(",", "")) for stream, count in rows}


@pytest.fixture
def api(tmp_path):
    api = ShopApi(tmp_path)
    yield api
    api.close()


def assert_tables_equal(connector, api):
    for table in ("customers", "orders"):
        assert connector.labels(f"shop.{table}") == api.rows(table), table
    # Append is at-least-once: a failure repeats the events that followed the last state.
    events = connector.query("SELECT DISTINCT id, label FROM shop.events ORDER BY id")
    assert events == api.rows("events")


def wait_until_gone(pid):
    def is_alive():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 60
    while is_alive():
        assert time.monotonic() < deadline, "the source outlived the sync"
        time.sleep(0.05)


def test_low_code_source(connector, api):
    sync = SyncCommand(connector, api.executable)
    for table in api.tables:
        api.put(table, range(45), "monday")
    assert sync.run() == {"customers": 45, "orders": 45, "events": 45}
    assert_tables_equal(connector, api)

    del api.tables["customers"][7]
    api.put("orders", [3, 4, 45], "tuesday")
    api.put("events", [45, 46], "tuesday")
    api.served.clear()
    assert sync.run() == api.served == {"customers": 44, "orders": 3, "events": 2}
    assert connector.labels("shop.events") == api.rows("events")
    assert_tables_equal(connector, api)

    # The other streams finish, so their states are kept.
    customers = api.rows("customers")
    for table in api.tables:
        api.put(table, range(50, 75), "wednesday")
    api.fail_once("customers", page=3)
    sync.run(exit_code=1)
    assert "401" in sync.output
    assert API_KEY not in sync.output
    assert connector.labels("shop.customers") == customers
    assert sync.run() == {"customers": 69, "orders": 0, "events": 0}
    assert_tables_equal(connector, api)

    for kill, exit_code in [(api.kill_source, 1), (lambda: sync.process.kill(), -9)]:
        customers = api.rows("customers")
        for table, rows in api.tables.items():
            api.put(table, range(max(rows) + 1, max(rows) + 26), "thursday")
        api.fail_once("orders", page=3, action=kill)
        sync.run(exit_code=exit_code)
        wait_until_gone(api.source_pid())
        assert connector.labels("shop.customers") == customers
        received = sync.run()
        assert received["orders"] == 25
        assert received["events"] <= 25
        assert_tables_equal(connector, api)

    del api.tables["orders"][3]
    assert sync.run("--full-refresh") == {table: len(rows) for table, rows in api.tables.items()}
    assert connector.labels("shop.events") == api.rows("events")
    assert_tables_equal(connector, api)


def test_faker(connector):
    sync = SyncCommand(connector, sources.FAKER)
    sync.configure(sources.faker_config(users=300) | {"always_updated": False})
    assert sync.run("--streams", "u*") == {"users": 300}

    # The streams that are new arrive whole, and the one that is not sends nothing.
    received = sync.run()
    assert (received["users"], received["products"]) == (0, 100)
    for stream, count in (received | {"users": 300}).items():
        assert connector.query(f"SELECT count(*) FROM faker.{stream}") == [(count,)]

    sync.configure({"count": "many"})
    sync.run(exit_code=1)
    assert "'many' is not of type 'integer'" in sync.output

    sync.configure(sources.faker_config(users=400) | {"always_updated": True})
    assert sync.run("--streams", "users") == {"users": 400}
    assert connector.query("SELECT id FROM faker.users ORDER BY id") == [
        (n + 1,) for n in range(400)
    ]


def test_source_file(connector, tmp_path):
    prices = tmp_path / "prices.csv"
    sync = SyncCommand(connector, VENVS / "file/bin/source-file")
    provider = {"storage": "local"}
    sync.configure(
        {"dataset_name": "prices", "format": "csv", "url": str(prices), "provider": provider}
    )

    def publish(header, rows):
        with prices.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return rows

    rows = publish(["id", "label"], [(1, "tea, green"), (2, "Kaffee groß"), (3, "milk")])
    assert sync.run() == {"prices": 3}
    assert connector.labels("file.prices") == rows

    prices.unlink()
    sync.run(exit_code=1)
    assert connector.labels("file.prices") == rows

    rows = publish(["id", "label", "price"], [(1, "tea", 2.5), (4, "cocoa", 3.25)])
    assert sync.run() == {"prices": 2}
    assert connector.query("SELECT id, label, price FROM file.prices ORDER BY id") == rows
