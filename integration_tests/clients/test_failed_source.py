"""A real low-code source overwrites a table. No failure shortens it, and each success replaces it."""

import functools
import json
import subprocess
from dataclasses import dataclass

import airbyte
import pytest
from airbyte.strategies import WriteStrategy

import platform_filter
from connector import errors_in
from environment import BINARY
from shop_api import ShopApi

# name: (the customers that the API has, the page at which the read fails)
DAYS = {
    "first": (50, None),
    "grown": (55, None),
    "shrunk": (35, None),
    "401 on page 1": (55, 1),
    "401 on page 3": (55, 3),
    "killed": (55, 3),
}
FAILURES = [day for day, (_, page) in DAYS.items() if page]


def rows_on(day):
    return [(number, day) for number in range(DAYS[day][0])]


@dataclass
class Recording:
    output: bytes
    exit_code: int

    def first_error(self):
        traces = (json.loads(line).get("trace", {}) for line in self.output.splitlines())
        return next(trace["error"] for trace in traces if "error" in trace)


class Shop:
    def __init__(self, folder):
        self.api = ShopApi(folder)
        self.source = self.api.in_pyairbyte()
        (stream,) = self.source.get_configured_catalog(["customers"]).streams
        self.stream = stream.stream.model_dump(mode="json", exclude_none=True)
        self.catalog_file = folder / "catalog.json"
        catalog = platform_filter.overwrite_catalog(self.stream, supports_refreshes=False, job=0)
        self.catalog_file.write_text(json.dumps(catalog))
        # The source takes seconds to start, so the platform's tests share one run for each day.
        self.recording = functools.cache(self._record)

    def begin(self, day):
        count, page = DAYS[day]
        self.api.faults.clear()
        self.api.tables["customers"].clear()
        self.api.put("customers", range(count), day)
        if page:
            self.api.fail_once("customers", page, self.api.kill_source if day == "killed" else None)

    def start_reading(self, day):
        self.begin(day)
        files = ["--config", self.api.config_file, "--catalog", self.catalog_file]
        command = [self.api.executable, "read", *files]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def _record(self, day):
        source = self.start_reading(day)
        output, _ = source.communicate()
        assert (source.returncode != 0) == (day in FAILURES)
        return Recording(output, source.returncode)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    yield shop
    shop.api.close()


def test_in_a_pipe(shop, connector):
    def pipe(day):
        files = ["--config", connector.save_config(), "--catalog", shop.catalog_file]
        with shop.start_reading(day) as source:
            command = [BINARY, "write", *files]
            return subprocess.run(command, stdin=source.stdout, capture_output=True, check=False)

    assert pipe("first").returncode == 0
    for day in FAILURES:
        done = pipe(day)
        assert (done.returncode, connector.labels("customers")) == (1, rows_on("first")), day
        if day != "killed":
            (error,) = errors_in(done.stdout)
            sent = shop.recording(day).first_error()
            assert error.failure_type.value == sent["failure_type"]
            assert sent["message"] in error.message
    assert pipe("shrunk").returncode == 0
    assert connector.labels("customers") == rows_on("shrunk")


def write_with_pyairbyte(shop, connector, stream, **options):
    connector.in_pyairbyte().write(
        shop.source,
        streams=[stream],
        cache=False,
        state_cache=airbyte.new_local_cache("state", cache_dir=connector.folder / "cache"),
        write_strategy=WriteStrategy.REPLACE,
        **options,
    )


def test_through_pyairbyte(shop, connector):
    shop.begin("first")
    write_with_pyairbyte(shop, connector, "customers")
    for day in FAILURES:
        shop.begin(day)
        with pytest.raises(airbyte.exceptions.PyAirbyteError):
            write_with_pyairbyte(shop, connector, "customers")
        assert connector.labels("customers") == rows_on("first"), day
    shop.begin("shrunk")
    write_with_pyairbyte(shop, connector, "customers")
    assert connector.labels("customers") == rows_on("shrunk")


def test_pyairbytes_saved_state_does_not_shorten_a_replaced_table(shop, connector):
    shop.api.put("orders", range(25), "old")
    write_with_pyairbyte(shop, connector, "orders")
    old = shop.api.rows("orders")
    shop.api.put("orders", [3], "new")

    with pytest.raises(airbyte.exceptions.PyAirbyteError):
        write_with_pyairbyte(shop, connector, "orders")
    (error,) = errors_in((connector.folder / "printed.jsonl").read_bytes())
    assert "force_full_refresh=True" in error.message
    assert connector.labels("orders") == old

    write_with_pyairbyte(shop, connector, "orders", force_full_refresh=True)
    assert connector.labels("orders") == shop.api.rows("orders")


def platform_job(shop, connector, day, *, job, supports_refreshes, exit_code):
    mode = {"supports_refreshes": supports_refreshes}
    catalog = platform_filter.overwrite_catalog(shop.stream, job=job, **mode)
    recording = shop.recording(day)
    stdin = platform_filter.forward(recording.output, recording.exit_code, catalog, **mode)
    environment = platform_filter.ENVIRONMENT
    return connector.run(
        "write", catalog=catalog, stdin=stdin, exit_code=exit_code, env=environment
    )


@pytest.mark.parametrize("supports_refreshes", [False, True])
@pytest.mark.parametrize("failure", FAILURES)
def test_on_the_platform(shop, connector, failure, supports_refreshes):
    run = functools.partial(platform_job, shop, connector, supports_refreshes=supports_refreshes)
    run("first", job=1, exit_code=0)
    # Wholly empty input is how the platform sends a Clear, so it is no failure by itself.
    is_silent = b'"RECORD"' not in shop.recording(failure).output and failure == "killed"
    run(failure, job=2, exit_code=0 if is_silent and not supports_refreshes else 1)
    assert connector.labels("customers") == rows_on("first")
    run("grown", job=3, exit_code=0)
    assert connector.labels("customers") == rows_on("grown")


def test_on_the_platform_a_table_shrinks_only_by_one_of_the_two_ways_out(shop, connector):
    run = functools.partial(platform_job, shop, connector)
    run("grown", job=1, supports_refreshes=False, exit_code=0)

    printed = run("first", job=2, supports_refreshes=False, exit_code=1)
    (error,) = [message.trace.error for message in printed if message.trace]
    assert error.failure_type.value == "transient_error"
    for phrase in ("55", "50", "supports_refreshes", "allow_unconfirmed_overwrite"):
        assert phrase in error.message
    assert connector.labels("customers") == rows_on("grown")

    run("first", job=3, supports_refreshes=True, exit_code=0)
    assert connector.labels("customers") == rows_on("first")

    connector.config["allow_unconfirmed_overwrite"] = True
    run("shrunk", job=4, supports_refreshes=False, exit_code=0)
    assert connector.labels("customers") == rows_on("shrunk")
