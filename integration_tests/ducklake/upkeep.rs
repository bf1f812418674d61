//! Small syncs leave few files, and the manual's recipe frees the space of old snapshots.

use super::{assert_each_row_is_there_once, local_lake, server_lake, streams, whole_sync};
use crate::harness::{Destination, Stream, json, record};

const MANUAL: &str = include_str!("../../docs/ducklake.md");

fn number(destination: &Destination, sql: &str) -> u64 {
    destination.values(sql)[0].as_u64().unwrap()
}

#[test]
#[ignore = "needs make test-ducklake"]
fn small_syncs_do_not_pile_up_files() {
    let destination = local_lake();
    let streams = [Stream::new("appended"), Stream::new("merged").dedup(&["id"])].map(|it| it.field("id", "integer"));

    // Each sync also replaces one row of the one before, so no file of `merged` stays free of deletions.
    for sync in 0..12 {
        let records = |id| ["appended", "merged"].map(|name| record(name, json!({"id": id})));
        let run = destination.sync(&streams, &Vec::from_iter((sync * 50..=sync * 50 + 50).flat_map(records)));

        assert_eq!(run.warnings(), [""; 0]);
        assert!(number(&destination, "SELECT max(file_count) FROM ducklake_table_info('warehouse')") < 5);
    }

    assert_eq!(destination.count("appended"), 12 * 51);
    assert_eq!(destination.values("SELECT id FROM merged ORDER BY id"), Vec::from_iter(0..=600));
    assert_eq!(number(&destination, "SELECT min(snapshot_id) FROM ducklake_snapshots('warehouse')"), 0);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn the_manuals_recipe_leaves_only_the_files_in_use() {
    let destination = server_lake();
    for id in 1..=6 {
        destination.sync(&streams("main", id as i64), &whole_sync("main", [id]));
    }
    let stored = format!("SELECT count(*) FROM glob('{}**')", destination.lake().data_path());
    let in_use = "SELECT sum(file_count + delete_file_count) FROM ducklake_table_info('warehouse')";
    assert!(number(&destination, &stored) > 2 * number(&destination, in_use));

    let section = MANUAL.split_once("## Expiring snapshots").unwrap().1;
    let recipe = section.split_once("```sql").unwrap().1.split_once("```").unwrap().0;
    destination.execute(&recipe.replace("'lake'", "'warehouse'").replace("now() -", "now() +"));

    assert_eq!(number(&destination, &stored), number(&destination, in_use));
    assert_each_row_is_there_once(&destination, "main", 6, 6);
}
