//! Dates and times in the `format` of a `column_types` entry.

use super::cases::*;
use crate::harness::*;

fn formatted(column_type: &str, format: &str) -> Destination {
    let entry = json!({"stream": "cases", "field": "Value", "type": column_type, "format": format});
    Destination::new().with_env("TZ", "Asia/Tokyo").with_config("column_types", json!([entry]))
}

#[test]
fn epoch_counts() {
    let seconds = [
        kept("1772355600", "2026-03-01 09:00:00+00"),
        kept(r#""1772355600.25""#, "2026-03-01 09:00:00.25+00"),
        kept("-0.5", "1969-12-31 23:59:59.5+00"),
        kept(r#""2026-03-01T11:00:00+02:00""#, "2026-03-01 09:00:00+00"),
        truncated("0.0000011", "1970-01-01 00:00:00.000001+00", TOO_BIG),
        nulled("1772355600000", TOO_BIG),
        nulled("1e99", TOO_BIG),
        nulled("true", WRONG_KIND),
    ];
    assert_cases(&formatted("TIMESTAMPTZ", "epoch_seconds"), "integer", &seconds);
    assert_cases(&formatted("TIMESTAMP", "epoch_micros"), "integer", &[kept("1", "1970-01-01 00:00:00.000001")]);
    let days = [kept("86400000", "1970-01-02"), truncated("86400001", "1970-01-02", TOO_BIG)];
    assert_cases(&formatted("DATE", "epoch_millis"), "integer", &days);
}

#[test]
fn strftime_patterns() {
    let dates = [kept("02/03/2026", "2026-03-02"), kept("2/3/2026", "2026-03-02")];
    let not_dates = ["02/03/26", "31/02/2026", "02/03/2026 10:00"].map(|sent| nulled(sent, WRONG_KIND));
    let cases: Vec<_> = dates.into_iter().chain(not_dates).map(Case::quoted).collect();
    assert_cases(&formatted("DATE", "%d/%m/%Y"), "string", &cases);
    assert_cases(&formatted("DATE", "%Y%m"), "integer", &[kept("202603", "2026-03-01")]);

    let pattern = "%b %d %Y %I:%M:%S.%f %p %z";
    let sent = "Mar 01 2026 01:02:03.25 PM +0200";
    assert_cases(&formatted("TIMESTAMPTZ", pattern), "string", &[kept(sent, "2026-03-01 11:02:03.25+00").quoted()]);
    let unzoned = truncated(sent, "2026-03-01 13:02:03.25", WRONG_KIND);
    assert_cases(&formatted("TIMESTAMP", pattern), "string", &[unzoned.quoted()]);
    assert_cases(&formatted("TIME", "%Hh%M"), "string", &[kept("09h30", "09:30:00").quoted()]);
}

#[test]
fn a_format_that_could_not_work_is_refused() {
    for (column_type, format) in [
        ("BIGINT", "epoch_seconds"),
        ("TIME", "epoch_seconds"),
        ("DATE", "epoch"),
        ("DATE", "dd/MM/yyyy"),
        ("DATE", "%Y-%Q"),
        ("TIMESTAMPTZ", "%Y-%m-%d %H:%M %Z"),
    ] {
        let run = formatted(column_type, format).write(&[Stream::new("cases").field("Value", "string")], &[]);
        run.assert_failure("config_error", &["column_types", "format"]);
    }
}
