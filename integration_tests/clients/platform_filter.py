"""Does to a catalog and to a source's output what the Airbyte platform does on their way here."""

import json

ENVIRONMENT = {"WORKER_JOB_ID": "1"}


def overwrite_catalog(stream, *, supports_refreshes, job):
    configured = {"stream": stream, "sync_mode": "full_refresh"}
    if supports_refreshes:
        generations = {"generation_id": job, "minimum_generation_id": job, "sync_id": job}
        configured |= generations | {"destination_sync_mode": "append"}
    else:
        configured |= {"destination_sync_mode": "overwrite"}
    return {"streams": [configured]}


def forward(output, exit_code, catalog, *, supports_refreshes):
    """Only whole records and states pass. The platform's own statuses follow a source's success."""
    messages = [json.loads(line) for line in output.split(b"\n")[:-1]]
    messages = [message for message in messages if message["type"] in ("RECORD", "STATE")]
    states = (message["state"] for message in messages if message["type"] == "STATE")
    for number, state in enumerate(states, start=1):
        state["id"] = number
    if supports_refreshes and exit_code == 0:
        messages += [complete(configured["stream"]["name"]) for configured in catalog["streams"]]
    return "".join(f"{json.dumps(message)}\n" for message in messages).encode()


def complete(name):
    status = {"stream_descriptor": {"name": name}, "status": "COMPLETE"}
    trace = {"type": "STREAM_STATUS", "emitted_at": 0, "stream_status": status}
    return {"type": "TRACE", "trace": trace}
