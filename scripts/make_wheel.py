"""Usage: make_wheel.py INSTALLED_FOLDER OUTPUT_FOLDER

Packs what `make install` copied into a wheel, and prints its path. The wheel holds no Python:
pip puts the binary in bin/, and DuckDB's library where build.rs tells the binary to look.
"""

import base64
import hashlib
import platform
import stat
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

PROJECT = Path(__file__).parent.parent


def platform_tag() -> str:
    """The binary needs no newer C library than the one that it was built with."""
    libc, version = platform.libc_ver()
    system = f"manylinux_{version}_{platform.machine()}"
    return (system if libc == "glibc" else sysconfig.get_platform()).translate(
        str.maketrans("-.", "__")
    )


def headers(fields: dict[str, str]) -> bytes:
    return "".join(f"{name}: {value}\n" for name, value in fields.items()).encode()


def record_line(path: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(contents)}\n"


def main(installed: Path, output: Path) -> None:
    package = tomllib.loads((PROJECT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
    name, tag = package["name"], f"py3-none-{platform_tag()}"
    stem = f"{name.replace('-', '_')}-{package['version']}"
    info = f"{stem}.dist-info"
    (library,) = installed.glob("libduckdb.*")

    programs = {
        f"{stem}.data/scripts/{name}": (installed / name).read_bytes(),
        f"{stem}.data/data/lib/{name}/{library.name}": library.read_bytes(),
    }
    files = programs | {
        f"{info}/licenses/{path.name}": path.read_bytes()
        for path in sorted(installed.glob("LICENSE*"))
    }
    files[f"{info}/METADATA"] = headers(
        {
            "Metadata-Version": "2.1",
            "Name": name,
            "Version": package["version"],
            "Summary": package["description"],
            "License": package["license"],
        }
    )
    files[f"{info}/WHEEL"] = headers(
        {"Wheel-Version": "1.0", "Generator": name, "Root-Is-Purelib": "false", "Tag": tag}
    )
    record = "".join(record_line(path, contents) for path, contents in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = output / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, contents in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | (0o755 if path in programs else 0o644)) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    print(wheel)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
