//! However rows are cut into batches, a scan gives them all, in order.

use arrow::array::{AsArray, BooleanArray, Int64Array, ListArray, StringArray};
use arrow::compute::concat_batches;
use arrow::datatypes::Int64Type;
use proptest::prelude::*;

use super::*;

fn connect() -> Connection {
    let connection = Connection::open_in_memory().unwrap();
    register(&connection).unwrap();
    connection
}

fn rows(count: i64) -> RecordBatch {
    let each = |gap: i64| (0..count).map(move |row| (row % gap != 0).then_some(row));
    let flags: ArrayRef = Arc::new(BooleanArray::from_iter(each(3).map(|row| Some(row? % 2 == 0))));
    let items = each(7).map(|row| row.map(|row| (0..row % 4).map(move |item| (item != 1).then_some(row))));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(items));
    let texts = each(5).map(|row| row.map(|row| row.to_string().repeat(row as usize % 9)));
    let members = StructArray::try_from(vec![("flag", Arc::clone(&flags)), ("list", Arc::clone(&lists))]).unwrap();
    RecordBatch::try_from_iter([
        ("number", Arc::new(Int64Array::from_iter(each(11))) as ArrayRef),
        ("text", Arc::new(StringArray::from_iter(texts))),
        ("flag", flags),
        ("list", lists),
        ("members", Arc::new(members)),
    ])
    .unwrap()
}

#[test]
fn any_slices_are_read_whole_and_in_order() {
    let (connection, all) = (connect(), rows(6000));
    proptest!(crate::seeded_cases(20), |(mut cuts in prop::collection::vec(0..6000_usize, 0..12))| {
        cuts.extend([0, 6000]);
        cuts.sort_unstable();
        let scan = Scan::new(cuts.windows(2).map(|cut| all.slice(cut[0], cut[1] - cut[0])).collect(), 1);
        let mut query = connection.prepare(&format!("FROM {}", scan.relation())).unwrap();
        let read: Vec<RecordBatch> = query.query_arrow([]).unwrap().collect();
        let read = concat_batches(read[0].schema_ref(), &read).unwrap();
        for (read, given) in read.columns().iter().zip(all.columns()) {
            prop_assert_eq!(&arrow::compute::cast(read, given.data_type()).unwrap(), given);
        }
        let count = format!("SELECT count(*) FROM {}", scan.relation());
        prop_assert_eq!(connection.query_row(&count, [], |row| row.get::<_, i64>(0)).unwrap(), 6000);
    });
}

#[test]
fn a_dropped_scan_frees_its_batches() {
    let (connection, batch) = (connect(), rows(100));
    let text = batch.column(1).as_string::<i32>().values().clone();
    let scan = Scan::new(vec![batch], 1);
    connection.execute_batch(&format!("CREATE TABLE copy AS FROM {}", scan.relation())).unwrap();
    drop(scan);
    assert_eq!(text.strong_count(), 1);
}

#[test]
fn large_values_make_short_chunks() {
    let texts: ArrayRef = Arc::new(StringArray::from_iter_values((0..10).map(|_| "x".repeat(900_000))));
    let chunks = cut_into_chunks(&[RecordBatch::try_from_iter([("text", texts)]).unwrap()]);
    assert_eq!(chunks.iter().map(|chunk| chunk.rows).collect::<Vec<_>>(), [2; 5]);
}

#[test]
fn batches_of_different_schemas_are_refused() {
    let scan = Scan::new(vec![rows(1), rows(1).project(&[1, 0, 2, 3, 4]).unwrap()], 1);
    let error = connect().execute_batch(&format!("FROM {}", scan.relation())).unwrap_err();
    assert!(error.to_string().contains("differ in their schema"), "{error}");
}
