//! The baseline's statements, and the queries that check what was stored.

use crate::case::Case;
use crate::input::{CURSOR, DELETED_AT, GENERATION, KEY, Mode, Quirk, SYNC_ID, Shape, Workload};

/// Loads stdin the way a person would by hand: a table for each stream, and no states.
pub fn baseline(workload: &Workload, mode: Mode) -> String {
    let records = select_records(workload, mode);
    let is_later = workload.earlier_records > 0;
    // Stdin can be read only once.
    let is_read_once = workload.streams == 1 && !(is_later && mode == Mode::Dedup);
    let (keep, source) = if is_read_once {
        (String::new(), format!("({records})"))
    } else {
        (format!("CREATE TEMP TABLE records AS {records};\n"), "records".to_owned())
    };
    let fill = |table: &String| {
        let filter = if workload.streams == 1 { "true".to_owned() } else { format!("stream = '{table}'") };
        let rows = format!("SELECT * EXCLUDE (stream) FROM {source} WHERE {filter}");
        let live =
            if let Shape::Changes = workload.shape { format!(" AND {DELETED_AT} IS NULL") } else { String::new() };
        match mode {
            Mode::Append if is_later => format!("INSERT INTO {table} {rows};\n"),
            Mode::Dedup if is_later => {
                format!(
                    "DELETE FROM {table} WHERE {KEY} IN (SELECT {KEY} FROM ({rows}));\nINSERT INTO {table} {rows}{live};\n"
                )
            }
            _ => format!("CREATE OR REPLACE TABLE {table} AS {rows};\n"),
        }
    };
    let fills: String = workload.stream_names().iter().map(fill).collect();
    format!("{keep}BEGIN;\n{fills}COMMIT;\nCHECKPOINT;\n")
}

fn select_records(workload: &Workload, mode: Mode) -> String {
    let columns = column_list(workload, |column_type| column_type);
    let leniency = if workload.quirk == Quirk::BadValues { ", ignore_errors = true" } else { "" };
    let records = format!(
        r#"SELECT
    record.stream,
    unnest(record.data),
    uuidv7() AS _airbyte_raw_id,
    to_timestamp(record.emitted_at / 1000) AS _airbyte_extracted_at,
    '{{"sync_id":{SYNC_ID},"changes":[]}}'::JSON AS _airbyte_meta,
    {GENERATION}::BIGINT AS _airbyte_generation_id
FROM read_ndjson('/dev/stdin', columns = {{
    type: 'VARCHAR',
    record: 'STRUCT(stream VARCHAR, emitted_at BIGINT, data STRUCT({columns}))'
}}{leniency})
WHERE type = 'RECORD'"#
    );
    let key = if workload.streams == 1 { KEY.to_owned() } else { format!("stream, {KEY}") };
    match mode {
        Mode::Append | Mode::Overwrite => records,
        Mode::Dedup => {
            format!("FROM ({records})\nQUALIFY row_number() OVER (PARTITION BY {key} ORDER BY {CURSOR} DESC) = 1")
        }
    }
}

/// An empty table with the column types that Airbyte's Python connector gives these fields.
pub fn python_connector_table(workload: &Workload) -> String {
    let columns = column_list(workload, |column_type| match column_type {
        "DOUBLE" => "DECIMAL(38,9)",
        "TIMESTAMPTZ" => "TIMESTAMP",
        same => same,
    });
    let table = &workload.stream_names()[0];
    format!(
        "CREATE TABLE {table} ({columns}, _airbyte_raw_id VARCHAR, _airbyte_extracted_at TIMESTAMP, _airbyte_meta JSON)"
    )
}

fn column_list(workload: &Workload, retype: fn(&'static str) -> &'static str) -> String {
    let columns = workload.fields().into_iter().map(|f| format!("{} {}", f.name, retype(f.kind.column_type())));
    columns.collect::<Vec<_>>().join(", ")
}

pub fn row_count(workload: &Workload) -> String {
    let counts: Vec<_> =
        workload.stream_names().iter().map(|table| format!("(SELECT count(*) FROM {table})")).collect();
    let sums: Vec<_> = counts.chunks(100).map(|some| format!("SELECT list_sum([{}])", some.join(", "))).collect();
    format!("SELECT sum(n)::VARCHAR FROM ({}) counts(n)", sums.join(" UNION ALL "))
}

/// One line that sums up the tables' rows, in any order, and their column types.
pub fn digest(case: &Case) -> String {
    // Evens out what may rightly differ: an adopted table's types, and escapes within JSON.
    let comparable = case.workload.fields().into_iter().map(|field| match field.kind.column_type() {
        "DOUBLE" if case.adopts => format!("{}::VARCHAR::DOUBLE", field.name),
        "TIMESTAMPTZ" => format!("epoch_us({})", field.name),
        "JSON" if case.workload.quirk == Quirk::Escapes => format!("json({})", field.name),
        _ => field.name,
    });
    let values = comparable.collect::<Vec<_>>().join(", ");
    let tables = case.workload.stream_names();
    let selects: Vec<_> = tables.iter().map(|table| format!("SELECT *, '{table}' AS stream FROM {table}")).collect();
    let types = if case.adopts {
        "'adopted'".to_owned()
    } else {
        format!("(SELECT hash(list((column_name, column_type))) FROM (DESCRIBE {}))", tables[0])
    };
    // The baseline nulls a bad value without recording a change.
    let changes =
        if case.workload.quirk == Quirk::BadValues { "0" } else { "json_array_length(_airbyte_meta, 'changes')" };
    format!(
        "SELECT concat(
            count(*), ' rows, ', count(_airbyte_raw_id), ' ids, ', sum({changes}), ' changes, ',
            'values ', sum(hash(stream, {values}, epoch_us(_airbyte_extracted_at))), ', types ', {types})
        FROM ({})",
        selects.join(" UNION ALL ")
    )
}
