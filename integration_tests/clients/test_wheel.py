"""The wheel installs into a fresh environment, far from the checkout, and works there."""

import json
import os
import subprocess
import sys
from pathlib import Path

import airbyte

import sources
from environment import WHEEL


def test_pip_install_gives_the_command(connector, tmp_path):
    venv = tmp_path / "fresh venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--no-index", WHEEL], check=True)

    (tmp_path / "source.json").write_text(json.dumps(sources.faker_config(users=20)))
    command = ["destination-motherduck", "sync", "--source", sources.FAKER]
    command += ["--source-config", "source.json", "--config", connector.save_config()]
    subprocess.run(command, cwd=tmp_path, env={"PATH": str(venv / "bin")}, check=True)
    assert connector.query("SELECT count(*) FROM faker.users") == [(20,)]

    subprocess.run([*pip, "uninstall", "--yes", "destination-motherduck"], check=True)
    assert not [*venv.rglob("libduckdb*"), *venv.glob("bin/destination*")]


def test_pyairbyte_installs_it_through_pip_url(connector, faker_source, tmp_path, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    destination = airbyte.get_destination(
        "destination-motherduck",
        pip_url=WHEEL.as_uri(),
        install_root=tmp_path,
        config=connector.config,
    )
    destination.write(faker_source, streams=["users"], cache=False, state_cache=False)

    assert (tmp_path / ".venv-destination-motherduck/bin/destination-motherduck").exists()
    assert connector.query("SELECT count(*) FROM users") == [(500,)]
