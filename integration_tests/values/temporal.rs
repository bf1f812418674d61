//! Dates, timestamps and times. Each table runs in two zones, far to either side of UTC.

use super::cases::*;
use crate::harness::*;

/// Sends each case as a string, and a few values that are no strings after them.
#[track_caller]
fn assert_in_two_zones(declared: &str, cases: impl IntoIterator<Item = Case>) {
    let mut cases: Vec<_> = cases.into_iter().map(Case::quoted).collect();
    cases.extend(["1700000000", "true", "{}", r#""""#].map(|sent| nulled(sent, WRONG_KIND)));
    cases.push(null());
    for zone in ["Pacific/Kiritimati", "America/Los_Angeles"] {
        // A DuckLake would move each TIMETZ to UTC.
        let destination = if declared == "timetz" { Destination::local() } else { Destination::new() };
        assert_cases(&destination.with_env("TZ", zone), declared, &cases);
    }
}

#[test]
fn dates() {
    let spellings = [
        "2024-03-09",
        "2024-3-9",
        "2024/03/09",
        "2024.3.09",
        "2024 03 09",
        "20240309",
        "2024 Mar 09",
        "2024-MAR-9",
        " 2024-03-09 ",
        "2024-03-09 AD",
        "2024-03-09T00:00:00Z",
    ];
    let not_dates = [
        "01/02/2024",
        "09.03.2024",
        "24-03-09",
        "2023-02-29",
        "2024-13-01",
        "2024-04-31",
        "0000-00-00",
        "2024-03",
        "2024",
        "2024-03-09x",
        "epoch",
        "today",
    ];
    let others = [
        unchanged("0001-01-01"),
        unchanged("1504-02-29"),
        unchanged("1582-10-10"),
        unchanged("1969-12-31"),
        unchanged("9999-12-31"),
        unchanged("infinity"),
        kept("-Infinity", "-infinity"),
        kept("0044-03-15 BC", "0044-03-15 (BC)"),
        truncated("0000-10-21", "0001-10-21 (BC)", WRONG_KIND),
        truncated("2024-03-09T00:00:00+02:00", "2024-03-09", WRONG_KIND),
        truncated("2024-03-09T23:30:00-08:00", "2024-03-09", TOO_BIG),
    ];
    let cases = (spellings.map(|sent| kept(sent, "2024-03-09")).into_iter())
        .chain(not_dates.map(|sent| nulled(sent, WRONG_KIND)))
        .chain(others);
    assert_in_two_zones("date", cases);
}

/// Half past two did not exist that night in Los Angeles.
const HALF_PAST_TWO: [&str; 19] = [
    "2024-03-10T02:30:00",
    "2024-03-10 02:30:00",
    "2024-03-10T02:30",
    "2024/03/10 02:30:00",
    "2024.3.10 02:30:00",
    "2024 Mar 10 02:30:00",
    "2024-03-10T02:30:00Z",
    "2024-03-10t02:30:00z",
    "2024-03-10T02:30:00.000000000Z",
    "2024-03-10 02:30:00 UTC",
    "2024-03-10T02:30:00UTC",
    "2024-03-10 02:30:00 GMT",
    "2024-03-10T02:30:00 +0000",
    " 2024-03-10T02:30:00-00:00 ",
    "2024-03-10 02:30:00 +0000 UTC",
    "2024-03-10T02:30:00Z[UTC]",
    "Sun, 10 Mar 2024 02:30:00 GMT",
    "Sun, 10 Mar 2024 02:30:00 UTC",
    "10 Mar 2024 02:30 +0000 (London)",
];

/// Each offset, and the time in UTC when it is noon there.
const OFFSETS: [(&str, &str); 13] = [
    ("+01:00", "11:00"),
    ("+01", "11:00"),
    (" +01", "11:00"),
    ("+0530", "06:30"),
    ("-08:00", "20:00"),
    ("-0800", "20:00"),
    ("-03:30", "15:30"),
    (" GMT+08:00", "04:00"),
    ("GMT+07", "05:00"),
    (" +0200 CEST", "10:00"),
    ("+02:00[Europe/Oslo]", "10:00"),
    ("-04:00 America/New_York", "16:00"),
    (" GMT+0200 (Central European Summer Time)", "10:00"),
];

const NOT_TIMESTAMPS: [&str; 13] = [
    "Mon, 10 Mar 2024 02:30:00 GMT",
    "Sun, 10 Mar 2024 02:30:00",
    "2024-03-10 02:30:00+01:00 PM",
    "2024-03-10 02:30:00+01:00 soon",
    "01/02/2024 10:00:00",
    "2024-02-30T10:00:00",
    "2024-03-10T25:00:00",
    "2024-03-10T10:61:00",
    "2024-03-10T10:00:00+99:00",
    "2024-03-10T10:00:00 soon",
    "0000-00-00 00:00:00",
    "10:00:00",
    "1700000000",
];

/// What both kinds of timestamp have in common. `zone` is how DuckDB ends the printed value.
fn timestamp_cases(zone: &str) -> Vec<Case> {
    let exact = |sent, stored: &str| kept(sent, &format!("{stored}{zone}"));
    let mut cases = vec![
        exact("2024-03-10", "2024-03-10 00:00:00"),
        exact("2024-03-10T02:30:00.5", "2024-03-10 02:30:00.5"),
        exact("2024-03-10T02:30:00.000001Z", "2024-03-10 02:30:00.000001"),
        exact("1969-12-31T23:59:59.999999", "1969-12-31 23:59:59.999999"),
        exact("0001-01-01T00:00:00", "0001-01-01 00:00:00"),
        exact("9999-12-31T23:59:59.999999", "9999-12-31 23:59:59.999999"),
        exact("0044-03-15T12:00:00Z BC", "0044-03-15 (BC) 12:00:00"),
        exact("0044-03-15 BC 12:00:00", "0044-03-15 (BC) 12:00:00"),
        unchanged("infinity"),
        kept("-Infinity", "-infinity"),
        exact("0044-03-15 12:00:00+00 BC", "0044-03-15 (BC) 12:00:00"),
        truncated("0000-01-01T00:00:00Z", &format!("0001-01-01 (BC) 00:00:00{zone}"), WRONG_KIND),
        truncated("2024-03-10T02:30:00.123456001Z", &format!("2024-03-10 02:30:00.123456{zone}"), TOO_BIG),
    ];
    cases.extend(HALF_PAST_TWO.map(|sent| exact(sent, "2024-03-10 02:30:00")));
    cases.extend(NOT_TIMESTAMPS.map(|sent| nulled(sent, WRONG_KIND)));
    cases
}

#[test]
fn zoned_timestamps_apply_the_offset() {
    let mut cases = timestamp_cases("+00");
    cases.extend(
        OFFSETS.map(|(offset, utc)| kept(&format!("2024-07-01T12:00:00{offset}"), &format!("2024-07-01 {utc}:00+00"))),
    );
    cases.push(kept("2024-01-01T00:30:00+14:00", "2023-12-31 10:30:00+00"));
    cases.push(kept("Mon, 1 Jul 2024 12:00:00 -0700", "2024-07-01 19:00:00+00"));
    // Chicago, China or Cuba.
    cases.push(nulled("2024-07-01T12:00:00 CST", WRONG_KIND));
    assert_in_two_zones("timestamptz", cases);
}

#[test]
fn unzoned_timestamps_keep_the_clock_time_and_record_a_dropped_offset() {
    let mut cases = timestamp_cases("");
    let at_noon = |(offset, _)| truncated(&format!("2024-07-01T12:00:00{offset}"), "2024-07-01 12:00:00", WRONG_KIND);
    cases.extend(OFFSETS.map(at_noon));
    assert_in_two_zones("timestamp", cases);
}

fn time_cases(zone: &str) -> Vec<Case> {
    let exact = |sent, stored: &str| kept(sent, &format!("{stored}{zone}"));
    let mut cases = vec![
        exact("00:00", "00:00:00"),
        exact(" 01:02:03 ", "01:02:03"),
        exact("01:02:03Z", "01:02:03"),
        exact("01:02:03 UTC", "01:02:03"),
        exact("23:59:59.999999", "23:59:59.999999"),
        exact("12:00:00.250000000", "12:00:00.25"),
        truncated("12:00:00.1234561", &format!("12:00:00.123456{zone}"), TOO_BIG),
        // Rounding up would make it the next day.
        truncated("23:59:59.999999999", &format!("23:59:59.999999{zone}"), TOO_BIG),
    ];
    let not_times = ["25:00:00", "12:60", "12", "noon", "-01:00:00", "2024-03-10", "infinity"];
    cases.extend(not_times.map(|sent| nulled(sent, WRONG_KIND)));
    cases
}

#[test]
fn zoned_times_keep_the_offset() {
    let mut cases = time_cases("+00");
    cases.extend([
        kept("12:00:00+01:00", "12:00:00+01"),
        kept("00:15:00.5+0530", "00:15:00.5+05:30"),
        unchanged("23:00:00-08"),
    ]);
    assert_in_two_zones("timetz", cases);
}

#[test]
fn unzoned_times_keep_the_clock_time_and_record_a_dropped_offset() {
    let mut cases = time_cases("");
    cases.extend(OFFSETS.map(|(offset, _)| truncated(&format!("12:00:00{offset}"), "12:00:00", WRONG_KIND)));
    assert_in_two_zones("time", cases);
}
