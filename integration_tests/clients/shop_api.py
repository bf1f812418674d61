"""A paginated API on loopback, and Airbyte's low-code source set up to read it."""

import json
import os
import shlex
import signal
import threading
import time
from collections import Counter
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import airbyte

from environment import VENVS

PAGE_SIZE = 10
API_KEY = "a-private-api-key"
RUNNER = VENVS / "pyairbyte/bin/source-declarative-manifest"
MANIFEST = Path(__file__).with_suffix(".yaml")

# Notes its process id, so that the API can kill it at a chosen page.
EXECUTABLE = """#!/bin/sh
echo $$ >{pid_file}
exec {runner} "$@" --manifest-path {manifest}
"""


class ShopApi:
    def __init__(self, folder):
        self.tables = {"customers": {}, "orders": {}, "events": {}}
        self.served = Counter()
        self._clock = datetime(2024, 1, 1)
        self.faults = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.api = self
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

        self.config = {"url": f"http://127.0.0.1:{self._server.server_port}", "api_key": API_KEY}
        self.config_file = folder / "source.json"
        self.config_file.write_text(json.dumps(self.config))
        self.executable = folder / "source-shop"
        self._pid_file = folder / "source.pid"
        paths = {"pid_file": self._pid_file, "runner": RUNNER, "manifest": MANIFEST}
        quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
        self.executable.write_text(EXECUTABLE.format(**quoted))
        self.executable.chmod(0o755)

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def in_pyairbyte(self):
        return airbyte.get_source(
            "source-shop", local_executable=self.executable, config=self.config, streams="*"
        )

    def put(self, table, ids, label):
        """Inserts or updates rows, each a minute later than the last."""
        for number in ids:
            self._clock += timedelta(minutes=1)
            updated_at = f"{self._clock.isoformat()}Z"
            self.tables[table][number] = {"id": number, "label": label, "updated_at": updated_at}

    def rows(self, table):
        return sorted((row["id"], row["label"]) for row in self.tables[table].values())

    def source_pid(self):
        return int(self._pid_file.read_text())

    def kill_source(self):
        os.kill(self.source_pid(), signal.SIGKILL)

    def fail_once(self, table, page, action=None):
        """Answers the next request for that page with a 401, after calling `action`."""
        self.faults[table, page] = action

    def answer(self, table, page, after):
        if (table, page) in self.faults:
            if action := self.faults.pop((table, page)):
                # Gives the source time to print the earlier pages.
                time.sleep(1)
                action()
            return 401, {"error": f"The key {API_KEY} has expired."}
        rows = [row for row in self.tables[table].values() if row["updated_at"] > after]
        rows.sort(key=lambda row: row["updated_at"])
        rows = rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        self.served[table] += len(rows)
        return 200, {"rows": rows}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        page, after = int(query.get("page", 1)), query.get("after", "")
        status, body = self.server.api.answer(url.path.strip("/"), page, after)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
