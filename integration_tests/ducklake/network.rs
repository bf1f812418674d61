//! Whenever a connection to the catalog or the bucket breaks, nothing is lost, doubled or left unreadable.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::proxy::{ANYTHING, CATALOG_COMMIT, Cut, Proxy, Request, UPLOAD};
use super::{assert_each_row_is_there_once, messages, server_lake, streams, whole_sync};
use crate::harness::{Catalog, Destination, Signal, Storage, for_each_in_parallel, lake_setting};

/// Small batches, so that a sync commits in every way that it can.
const FAILPOINTS: &str = "retry_delay_ms=return(5);batch_rows=return(6)";

/// Runs a first sync directly, and then leads the catalog's connections through a proxy.
fn behind_proxy(
    storage: Storage,
    delay: Duration,
    request: Request,
    decide: impl Fn(usize) -> Option<Cut> + Send + Sync + 'static,
) -> (Destination, Proxy) {
    let mut destination = Destination::on_lake(Catalog::Postgres, storage);
    destination.sync(&streams("main", 1), &whole_sync("main", 1..=2));
    let proxy = Proxy::start(&lake_setting("POSTGRES_PORT"), delay, request, decide);
    destination.set_config("destination_path", destination.lake().path_through(&proxy.port.to_string()));
    (destination.with_env("FAILPOINTS", FAILPOINTS), proxy)
}

#[track_caller]
fn assert_second_sync_is_exact(destination: &Destination) {
    let run = destination.sync(&streams("main", 2), &whole_sync("main", 3..=6));
    assert_eq!(run.checkpoints(), [3, 4, 5, 6]);
    assert_each_row_is_there_once(destination, "main", 3, 6);
    assert_eq!((destination.staging_tables(), destination.journal_entries()), (vec![], 0));
}

/// Cuts the first commit, then in another lake the second, and so on to the last.
fn cut_each_commit(storage: Storage, cut: Cut) {
    let is_past_the_last = AtomicBool::new(false);
    for_each_in_parallel((0..).take_while(|_| !is_past_the_last.load(Relaxed)), |commit| {
        let decide = move |number| (number == commit).then_some(cut);
        let (destination, proxy) = behind_proxy(storage, Duration::ZERO, CATALOG_COMMIT, decide);

        assert_second_sync_is_exact(&destination);

        if proxy.cuts() == 0 {
            assert!(commit >= 3, "the proxy saw only {commit} commits");
            is_past_the_last.store(true, Relaxed);
        }
    });
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_commit_that_never_arrives_is_made_again() {
    cut_each_commit(Storage::Folder, Cut::Before);
}

/// Left to itself, DuckLake takes such a commit for a failed one and deletes its files.
#[test]
#[ignore = "needs make test-ducklake"]
fn a_commit_whose_reply_is_lost_keeps_its_files_and_is_not_made_again() {
    cut_each_commit(Storage::Folder, Cut::After);
    cut_each_commit(Storage::S3, Cut::After);
}

/// The server holds that transaction's locks, which block every later commit.
#[test]
#[ignore = "needs make test-ducklake"]
fn a_transaction_that_the_server_keeps_open_is_ended() {
    let decide = |number| (number == 1).then_some(Cut::Unnoticed);
    let (destination, proxy) = behind_proxy(Storage::Folder, Duration::ZERO, CATALOG_COMMIT, decide);

    assert_second_sync_is_exact(&destination);

    assert_eq!(proxy.cuts(), 1);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_slow_connection_that_breaks_at_any_request_is_made_good() {
    for_each_in_parallel(0..6, |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let cuts = [(); 4].map(|()| (rng.usize(..400), if rng.bool() { Cut::Before } else { Cut::After }));
        let decide = move |number| cuts.iter().find(|(at, _)| *at == number).map(|(_, cut)| *cut);
        let (destination, proxy) = behind_proxy(Storage::Folder, Duration::from_millis(2), ANYTHING, decide);

        assert_second_sync_is_exact(&destination);

        assert!(proxy.cuts() > 0, "seed {seed}");
    });
}

#[test]
#[ignore = "needs make test-ducklake"]
fn uploads_that_break_are_made_again() {
    for_each_in_parallel([Cut::Before, Cut::After].into_iter(), |cut| {
        let destination = server_lake();
        destination.sync(&streams("main", 1), &whole_sync("main", 1..=2));
        // More in a row than DuckDB itself tries.
        let decide = move |number| (5..15).contains(&number).then_some(cut);
        let proxy = Proxy::start(&lake_setting("S3_PORT"), Duration::from_millis(2), UPLOAD, decide);
        let endpoint = format!("http://127.0.0.1:{}", proxy.port);

        assert_second_sync_is_exact(
            &destination.with_config("s3_endpoint", endpoint).with_env("FAILPOINTS", FAILPOINTS),
        );

        assert_eq!(proxy.cuts(), 10);
    });
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_lasting_outage_is_a_transient_error_and_sigterm_ends_the_retries() {
    let (mut destination, _proxy) = behind_proxy(Storage::Folder, Duration::ZERO, ANYTHING, |_| Some(Cut::Before));
    let run = destination.write(&streams("main", 2), &messages("main", [3]));
    run.assert_failure("transient_error", &["could not be reached"]);

    destination.set_env("FAILPOINTS", "retry_delay_ms=return(600000)");
    let mut running = destination.start(&streams("main", 2));
    running.wait_for(|message| message.to_string().contains("Trying again"));
    running.signal(Signal::TERM);

    running.wait().assert_failure("transient_error", &["SIGTERM"]);
    assert_each_row_is_there_once(&destination, "main", 1, 2);
}
