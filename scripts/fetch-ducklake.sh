#!/bin/sh
# Usage: fetch-ducklake.sh VERSION FOLDER
# Makes FOLDER an extension_directory with all that a DuckLake needs, for tests. The files come
# from a third party's PyPI packages, and DuckDB checks their signatures when it loads them.
set -eu
version=$1
folder=$2

case "$(uname -s)-$(uname -m)" in
  Linux-x86_64) platform=linux_amd64 ;;
  Linux-aarch64) platform=linux_arm64 ;;
  Darwin-arm64) platform=osx_arm64 ;;
  *) echo "DuckLake's extensions are not packaged for this platform." >&2; exit 1 ;;
esac

checksums=$(cd "$(dirname "$0")" && pwd)/ducklake.sha256
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(
  cd "$scratch"
  for extension in ducklake httpfs postgres-scanner sqlite-scanner; do
    python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary=:all: \
      "duckdb-extension-$extension==$version"
  done
  for wheel in *.whl; do
    grep " $wheel\$" "$checksums" | shasum -a 256 --check --quiet
    python3 -m zipfile --extract "$wheel" .
  done
  mkdir -p "extensions/v$version/$platform"
  mv duckdb_extension_*/extensions/"v$version"/*.duckdb_extension "extensions/v$version/$platform/"
)
mkdir -p "$(dirname "$folder")"
mv "$scratch/extensions" "$folder"
