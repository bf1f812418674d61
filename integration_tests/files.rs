//! A local file that is locked, full, read-only or foreign, and a healthy one over time.

use std::fs::{self, Permissions};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const FILE_NAME: &str = "warehouse.duckdb";

fn events() -> Stream {
    Stream::new("events").fields(&[("id", "integer"), ("noise", "string")])
}

/// Records of about 200 bytes that do not compress.
fn noisy_events(ids: Range<u64>) -> Vec<Message> {
    let noise = || String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(200));
    ids.map(|id| record("events", json!({"id": id, "noise": noise()}))).collect()
}

fn with_one_event() -> Destination {
    let destination = Destination::local();
    destination.sync(&[events()], &noisy_events(0..1));
    destination
}

#[track_caller]
fn assert_refused_and_unharmed(destination: &Destination, cause: &str) {
    let before = fs::read(destination.file()).unwrap();
    destination.assert_refused("config_error", &[FILE_NAME, cause]);
    assert!(fs::read(destination.file()).unwrap() == before, "the file changed");
}

#[test]
fn a_file_that_stays_locked_is_a_transient_error() {
    let destination = with_one_event().with_config("lock_timeout_seconds", 1);
    let holder = destination.connect();
    destination.assert_refused("transient_error", &[FILE_NAME, "lock_timeout_seconds"]);
    drop(holder);
    assert_eq!(destination.tables(), ["main.events"]);
}

#[test]
fn a_locked_file_is_waited_for() {
    let destination = with_one_event();
    let holder = destination.connect();
    let mut running = destination.start(&[events()]);
    running.send(&noisy_events(1..2));
    running.wait_for(|message| message["log"].to_string().to_lowercase().contains("waiting"));
    drop(holder);

    running.finish().assert_success();
    assert_eq!(destination.column("events", "id"), [0, 1]);
}

#[test]
fn a_state_is_echoed_although_input_never_goes_quiet() {
    let destination = Destination::local();
    let mut running = destination.start(&[events()]);
    running.send(&[noisy_events(0..1), vec![state("events", 1)]].concat());
    // Far too few rows to fill a load, and never a pause long enough to count as quiet.
    let was_echoed = (1..6000).any(|id| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        running.send(&noisy_events(id..id + 1)) && running.has_echoed_a_state()
    });
    assert!(was_echoed);
    running.kill();
    destination.sync(&[events()], &[]);
    assert_eq!(destination.column("events", "id")[0], 0);
}

/// A limit on the size of files stands in for a full disk, which takes privileges to make.
#[test]
fn a_file_that_cannot_grow_keeps_what_was_acknowledged() {
    let mut destination = with_one_event();
    // 4 MiB, in blocks of 512 bytes.
    destination.set_launcher(&["sh", "-c", r#"ulimit -f 8192 && exec "$@""#, "sh"]);
    let mut running = destination.start(&[events()]);
    running.send(&[noisy_events(1..10), vec![state("events", 1)]].concat());
    running.wait_for_state();
    running.send(&[noisy_events(10..50_000), vec![state("events", 2)]].concat());
    let run = running.finish();

    let message = run.failure().message;
    assert!(message.contains(FILE_NAME) && message.contains("space"), "{message}");
    assert_eq!(run.checkpoints(), [1]);
    destination.set_launcher(&[]);
    destination.sync(&[events()], &noisy_events(50_000..50_001));
    let ids = destination.values("SELECT id FROM events WHERE id < 10 OR id = 50000 ORDER BY id");
    assert_eq!(ids, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 50_000]);
}

#[test]
fn a_read_only_folder_or_file_is_refused() {
    let mut destination = Destination::local();
    let folder = destination.folder().join("shelf");
    let file = folder.join(FILE_NAME);
    destination.set_config("destination_path", json!(file));
    destination.set_file(&file);
    destination.sync(&[events()], &noisy_events(0..1));
    if rustix::process::geteuid().is_root() {
        // Without its capabilities, root is held to permissions like anyone else.
        destination.set_launcher(&["setpriv", "--bounding-set=-all", "--inh-caps=-all"]);
    }

    for (path, mode) in [(&folder, 0o555), (&file, 0o444)] {
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        assert_refused_and_unharmed(&destination, "writ");
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }

    fs::remove_file(&file).unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o555)).unwrap();
    destination.assert_refused("config_error", &["shelf", "writ"]);
}

#[test]
fn a_file_of_another_kind_is_refused() {
    // DuckDB would hand this one to its SQLite extension.
    let sqlite = [b"SQLite format 3\0".as_slice(), &[0; 8192]].concat();
    for contents in [b"id,name\n1,Ada\n".to_vec(), b"id,name\n".repeat(5000), sqlite] {
        let destination = Destination::local();
        destination.save(FILE_NAME, contents);
        assert_refused_and_unharmed(&destination, "not a DuckDB");
    }
}

#[test]
fn a_data_file_is_not_mistaken_for_a_database() {
    // DuckDB opens such a file as a view in a database that lives in memory.
    let destination = Destination::local().with_config("destination_path", "export.json");
    destination.save("export.json", r#"{"id": 1}"#);
    destination.assert_refused("config_error", &["export.json", "not a DuckDB"]);
}

#[test]
fn an_empty_file_counts_as_none() {
    let destination = Destination::local();
    destination.save(FILE_NAME, "");
    destination.discover().assert_success();
    assert_eq!(fs::read(destination.file()).unwrap(), b"");

    destination.sync(&[events()], &noisy_events(0..1));
    assert_eq!(destination.column("events", "id"), [0]);
}

/// Changes a number in one of the file's three headers, and renews that header's checksum.
fn set_in_header(header: &mut [u8; 4096], offset: usize, number: u64) {
    header[offset..offset + 8].copy_from_slice(&number.to_le_bytes());
    let checksum = header[8..]
        .as_chunks()
        .0
        .iter()
        .fold(5381, |checksum, &word| checksum ^ u64::from_le_bytes(word).wrapping_mul(0xbf58_476d_1ce4_e5b9));
    header[..8].copy_from_slice(&checksum.to_le_bytes());
}

#[test]
fn a_file_in_the_format_of_duckdb_2_is_refused() {
    let destination = with_one_event();
    let mut contents = fs::read(destination.file()).unwrap();
    // DuckDB 2.0 puts a placeholder in the main header, and its version in the two that follow.
    let (headers, _) = contents.as_chunks_mut();
    set_in_header(&mut headers[0], 12, 999);
    set_in_header(&mut headers[1], 56, 69);
    set_in_header(&mut headers[2], 56, 69);
    destination.save(FILE_NAME, contents);
    assert_refused_and_unharmed(&destination, "DuckDB 2");
}

#[test]
fn after_each_sync_the_file_stands_alone_and_its_size_levels_off() {
    for stream in [events().overwrite(), events().dedup(&["id"])] {
        let destination = Destination::local();
        let records = noisy_events(0..5000);
        let sizes: Vec<_> = (0..12)
            .map(|_| {
                destination.sync(std::slice::from_ref(&stream), &records);
                assert!(!destination.file().with_extension("duckdb.wal").exists());
                fs::metadata(destination.file()).unwrap().len()
            })
            .collect();

        assert_eq!(destination.count("events"), 5000);
        let [early, late] = [&sizes[..6], &sizes[6..]].map(|sizes| *sizes.iter().max().unwrap());
        assert!(late <= early + early / 4, "{sizes:?}");
    }
}
