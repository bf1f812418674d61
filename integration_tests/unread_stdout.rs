//! A caller that keeps stdout open but has stopped reading it.

use crate::harness::*;

#[test]
fn sigterm_ends_the_sync_and_its_rows_are_stored() {
    let mut destination = Destination::local();
    // The connector inherits both ends of the named pipe, so it stays open with nobody reading.
    destination.set_launcher(&["sh", "-c", r#"mkfifo unread && exec "$0" "$@" 1<>unread"#]);
    let mut running = destination.start(&[Stream::new("users").field("id", "integer")]);
    running.send(&[record("users", json!({"id": 1}))]);
    // Far more than a pipe holds, so that the connector has read the record and cannot echo the state.
    let stream = json!({"stream_descriptor": {"name": "users"}, "stream_state": {"cursor": "x".repeat(4 << 20)}});
    let state = json!({"type": "STATE", "state": {"type": "STREAM", "stream": stream}});
    running.send_bytes(format!("{state}\n").as_bytes());
    let pipe = std::fs::File::open(destination.folder().join("unread")).unwrap();
    while rustix::io::ioctl_fionread(&pipe).unwrap() < 8192 {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }

    running.signal(Signal::TERM);

    assert_eq!(running.finish_plain().status.code(), Some(1));
    assert_eq!(destination.column("users", "id"), [1]);
}
