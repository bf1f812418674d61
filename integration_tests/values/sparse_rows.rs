//! Values stay in their own rows when absent, null and bad ones fall between them.

use crate::harness::*;

/// Several of DuckDB's vectors of 2,048 rows, and a part of one more.
const ROWS: i64 = 7000;

/// A field's declared type, which is also its name; a value made from the row's id; and that value as read back.
fn cells(id: i64) -> [(&'static str, Value, Value); 8] {
    let same = |name, value: Value| (name, value.clone(), value);
    let clock = format!("{:02}:{:02}:{:02}", id / 3600, id / 60 % 60, id % 60);
    [
        same("boolean", json!(id % 3 == 0)),
        same("integer", json!(-id)),
        same("number", json!(id as f64 + 0.5)),
        // DuckDB stores strings of up to 12 bytes in another way than longer ones.
        same("string", json!(format!("{id}{}", "é".repeat(id as usize % 9)))),
        same("array", json!([id])),
        same("date", json!(format!("{}-01-01", 1000 + id))),
        same("time", json!(clock)),
        ("timestamptz", json!(format!("2024-01-01T{clock}Z")), json!(format!("2024-01-01 {clock}+00"))),
    ]
}

#[test]
fn every_value_lands_in_its_own_row() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut records, mut expected) = (Vec::new(), Vec::new());
    for id in 0..ROWS {
        // Stretches of full, half-filled, empty and nearly empty rows.
        let percent_filled = [100, 50, 0, 0, 1][id as usize / 1400];
        let (mut data, mut row) = (json!({"id": id}), json!({"id": id}));
        let mut cells = cells(id);
        random.shuffle(&mut cells);
        for (name, sent, stored) in cells {
            row[name] = Value::Null;
            if random.u8(..100) < percent_filled {
                (data[name], row[name]) = (sent, stored);
            } else if random.bool() {
                data[name] =
                    if !["string", "array"].contains(&name) && random.bool() { json!("bad") } else { Value::Null };
            }
        }
        records.extend(["appended", "merged"].map(|stream| record(stream, data.clone())));
        expected.push(row);
    }
    let stream = |name| Stream::new(name).field("id", "integer").fields(&cells(0).map(|cell| (cell.0, cell.0)));
    let destination = Destination::new();
    destination.sync(&[stream("appended"), stream("merged").dedup(&["id"])], &records);

    for table in ["appended", "merged"] {
        let rows = destination.rows(table);
        assert_eq!(rows.len(), expected.len(), "{table}");
        assert_eq!(rows.iter().zip(&expected).find(|(row, expected)| row != expected), None, "{table}");
    }
}
