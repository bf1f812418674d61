"""The recipes of the page for analysts work as a dbt project on a synced file."""

import json
import os
import re
import subprocess
from pathlib import Path

import duckdb
import pytest

from environment import VENVS

PAGE = Path(__file__).parents[2] / "docs/analysts.md"
# A code block whose first line is a comment with a file's path.
RECIPE = re.compile(r"```\w+\n(?:#|--) (models/\S+)\n(.*?)```", re.DOTALL)

FIELDS = {
    "id": {"type": "integer"},
    "status": {"type": "string"},
    "total": {"type": "integer"},
    "updatedAt": {"type": "string", "format": "date-time"},
    "address": {"type": "object"},
    "lines": {"type": "array"},
    "_ab_cdc_deleted_at": {"type": "string"},
}
ORDERS = {
    "stream": {"name": "orders", "json_schema": {"properties": FIELDS}},
    "destination_sync_mode": "append_dedup",
    "primary_key": [["id"]],
    "cursor_field": ["updatedAt"],
}


def order(number, day, status, **others):
    updated_at = f"2020-01-{day:02}T00:00:00Z"
    return {"id": number, "status": status, "total": 5, "updatedAt": updated_at, **others}


class Project:
    def __init__(self, connector):
        self.connector = connector
        self.folder = connector.folder / "project"
        (self.folder / "models").mkdir(parents=True)
        for path, text in RECIPE.findall(PAGE.read_text()):
            (self.folder / path).write_text(text)
        # JSON is YAML too.
        project = {"name": "shop", "profile": "shop", "vars": {"moment": "2020-01-02 12:00:00Z"}}
        output = {"type": "duckdb", "path": str(connector.database), "schema": "marts"}
        profiles = {"shop": {"target": "file", "outputs": {"file": output}}}
        (self.folder / "dbt_project.yml").write_text(json.dumps(project))
        (self.folder / "profiles.yml").write_text(json.dumps(profiles))

    def sync(self, *orders):
        # Emitted long ago, so that only the sync log can make the source look fresh.
        records = ({"stream": "orders", "data": data, "emitted_at": 1.6e12} for data in orders)
        lines = "".join(json.dumps({"type": "RECORD", "record": each}) + "\n" for each in records)
        self.connector.run("write", catalog={"streams": [ORDERS]}, stdin=lines.encode())

    def dbt(self, *arguments, exit_code=0):
        done = subprocess.run(
            [VENVS / "dbt/bin/dbt", *arguments],
            cwd=self.folder,
            env={**os.environ, "DBT_VERSION_CHECK": "false"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == exit_code, done.stdout + done.stderr

    def freshness(self):
        results = json.loads((self.folder / "target/sources.json").read_text())["results"]
        return [result["status"] for result in results]

    def query(self, sql):
        with duckdb.connect(self.connector.database) as database:
            return database.execute(sql).fetchall()


@pytest.fixture
def project(connector):
    connector.config |= {
        "schema": "shop",
        "history": ["orders"],
        "naming": "snake_case",
        "undeclared_fields": "keep",
    }
    return Project(connector)


def test_dbt_takes_freshness_from_the_sync_log(project):
    project.sync(order(1, 1, "open"))
    project.query("UPDATE airbyte_internal.sync_log SET finished_at = finished_at - INTERVAL 1 DAY")
    project.dbt("source", "freshness", exit_code=1)
    assert project.freshness() == ["error"]

    project.sync()
    project.dbt("source", "freshness")
    assert project.freshness() == ["pass"]


def test_dbt_builds_the_models(project):
    address = {"city": "Oslo", "country": "NO", "geo": {"lat": 59.9}}
    lines = [{"sku": "a", "quantity": 1}, {"sku": "b", "quantity": 2}]
    project.sync(
        order(1, 1, "open"),
        order(2, 1, "open"),
        order(3, 9, "open", address=address, lines=lines, coupon="x"),
    )
    project.dbt("run")
    # A rebuild of the model would undo this.
    project.query("UPDATE marts.order_totals SET total = 0")

    project.sync(
        order(1, 2, "paid"), order(1, 3, "sent"), order(2, 4, "open", _ab_cdc_deleted_at="today")
    )
    project.dbt("run")

    totals = project.query("SELECT id, status, total FROM marts.order_totals ORDER BY id")
    assert totals == [(1, "sent", 5), (3, "open", 0)]
    as_of = project.query("SELECT id, status FROM marts.orders_as_of ORDER BY id")
    assert as_of == [(1, "paid"), (2, "open")]
    assert project.query("FROM marts.order_lines ORDER BY sku") == [
        (3, "Oslo", 59.9, 2, "a", 1),
        (3, "Oslo", 59.9, 2, "b", 2),
    ]
    assert project.query("FROM marts.undeclared_fields") == [("coupon", 1)]
