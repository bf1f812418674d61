#!/usr/bin/env bash
# Usage: with-lake-servers.sh COMMAND...
# Runs COMMAND beside a throwaway PostgreSQL and SeaweedFS, which listen on loopback only.
# The variables that are exported below tell it where they are.
set -euo pipefail

# Debian keeps PostgreSQL's server programs off the PATH.
for folder in /usr/lib/postgresql/*/bin; do PATH=$PATH:$folder; done
for program in initdb postgres pg_isready weed curl python3; do
  command -v "$program" >/dev/null || { echo "$program is missing. See docs/development.md." >&2; exit 1; }
done

scratch=$(mktemp -d)
servers=()
stop() {
  if ((${#servers[@]})); then
    # PostgreSQL's immediate shutdown. SeaweedFS's orderly one would take ten seconds.
    kill -QUIT "${servers[@]}" 2>/dev/null || true
    wait
  fi
  rm -rf "$scratch"
}
trap stop EXIT

# Free ports below the range of outgoing connections, one of which could take a port first.
read -r -a ports < <(python3 -c '
import itertools, random, socket
def is_free(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0
print(*itertools.islice(filter(is_free, itertools.count(random.randrange(20000, 30000))), 9))')

export LAKE_POSTGRES_PORT=${ports[0]} LAKE_POSTGRES_USER=loader LAKE_POSTGRES_PASSWORD="it's a p@ss/w0rd"
export LAKE_S3_PORT=${ports[1]} LAKE_S3_BUCKET=lake LAKE_S3_KEY_ID=TESTKEYID0123456 LAKE_S3_SECRET=test/secret+0123456789

start_postgres() {
  local as_owner=() folder=$scratch/postgres
  mkdir "$folder"
  printf '%s\n' "$LAKE_POSTGRES_PASSWORD" >"$folder/password"
  # PostgreSQL refuses to run as root.
  if ((EUID == 0)); then
    as_owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    chmod 755 "$scratch"
    chown -R nobody "$folder"
  fi
  (cd "$folder" && "${as_owner[@]}" initdb --pgdata=data --no-sync --encoding=UTF8 --locale=C \
    --auth=md5 --username="$LAKE_POSTGRES_USER" --pwfile=password >/dev/null)
  (cd "$folder" && exec "${as_owner[@]}" postgres -D data -h 127.0.0.1 -p "$LAKE_POSTGRES_PORT" -k '' \
    -c fsync=off -c max_connections=300) >"$scratch/postgres.log" 2>&1 &
  servers+=($!)
}

start_s3() {
  mkdir "$scratch/s3"
  cat >"$scratch/s3.json" <<JSON
{"identities": [{
  "name": "tests",
  "credentials": [{"accessKey": "$LAKE_S3_KEY_ID", "secretKey": "$LAKE_S3_SECRET"}],
  "actions": ["Admin", "Read", "Write", "List"]
}]}
JSON
  weed -logtostderr server -dir="$scratch/s3" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -s3 -s3.config="$scratch/s3.json" -s3.port="$LAKE_S3_PORT" -s3.port.grpc="${ports[2]}" -s3.port.iceberg=0 \
    -master.port="${ports[3]}" -master.port.grpc="${ports[4]}" -master.volumeSizeLimitMB=1024 \
    -volume.port="${ports[5]}" -volume.port.grpc="${ports[6]}" -volume.max=32 \
    -filer.port="${ports[7]}" -filer.port.grpc="${ports[8]}" \
    -filer.localSocket="$scratch/filer.sock" -s3.localSocket="$scratch/s3.sock" >"$scratch/s3.log" 2>&1 &
  servers+=($!)
}

# s3_put PATH [OPTION...]
s3_put() {
  curl --silent --fail --max-time 10 --noproxy '*' --request PUT --aws-sigv4 aws:amz:us-east-1:s3 \
    --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --user "$LAKE_S3_KEY_ID:$LAKE_S3_SECRET" \
    "${@:2}" "http://127.0.0.1:$LAKE_S3_PORT/$1"
}

# await SERVER COMMAND...
await() {
  local deadline=$((SECONDS + 90))
  until "${@:2}" >/dev/null; do
    if ((SECONDS > deadline)); then
      echo "$1 did not start:" >&2
      tail -n 20 "$scratch/$1.log" >&2
      exit 1
    fi
    sleep 0.2
  done
}

start_s3
start_postgres
await postgres pg_isready --host=127.0.0.1 --port="$LAKE_POSTGRES_PORT"
await s3 s3_put "$LAKE_S3_BUCKET"
await s3 s3_put "$LAKE_S3_BUCKET/ready" --data-binary yes
"$@"
