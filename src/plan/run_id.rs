//! The id of one run of `write`, from which its rows' ids follow.

use std::fmt;
use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use uuid::{Builder, Uuid};

/// A version 7 UUID whose low bits are zero, so that adding a line number gives a record's raw id.
///
/// Raw ids thus rise with arrival, and they compress to almost nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RunId(pub Uuid);

impl RunId {
    const LINE_BITS: u32 = 40;
    const TIMESTAMP_SHIFT: u32 = 80;

    /// A new id that is higher than `previous`, even if the clock was set back.
    pub fn after(previous: Option<Self>) -> Self {
        let now = now_millis() as u128;
        let earliest = previous.map_or(0, |run| (run.0.as_u128() >> Self::TIMESTAMP_SHIFT) + 1);
        let random = std::array::from_fn(|_| fastrand::u8(..));
        Self::of(Builder::from_unix_timestamp_millis(now.max(earliest) as u64, &random).into_uuid())
    }

    /// The run that gave a row this raw id.
    pub fn of(raw_id: Uuid) -> Self {
        Self(Uuid::from_u128(raw_id.as_u128() >> Self::LINE_BITS << Self::LINE_BITS))
    }

    /// The input line of the row with this raw id.
    pub fn line_of(raw_id: Uuid) -> u64 {
        (raw_id.as_u128() - Self::of(raw_id).0.as_u128()) as u64
    }

    #[inline]
    pub fn raw_id(self, line: u64) -> u128 {
        self.0.as_u128() + u128::from(line)
    }

    /// The raw ids of the runs from this one to `last`.
    pub fn raw_ids_through(self, last: Self) -> Range<Uuid> {
        self.0..Uuid::from_u128(last.raw_id(1 << Self::LINE_BITS))
    }

    pub fn started_at_millis(self) -> i64 {
        (self.0.as_u128() >> Self::TIMESTAMP_SHIFT) as i64
    }

    /// A short text that sets this run's tables apart from any other's.
    pub fn tag(self) -> String {
        format!("{:012x}{:04x}", self.started_at_millis(), (self.0.as_u128() >> Self::LINE_BITS) as u16)
    }
}

pub fn now_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<RunId> for String {
    fn from(run: RunId) -> Self {
        run.to_string()
    }
}

impl TryFrom<String> for RunId {
    type Error = uuid::Error;

    fn try_from(text: String) -> Result<Self, uuid::Error> {
        text.parse().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_rise_even_when_the_clock_is_set_back() {
        let from_the_future = RunId(Uuid::parse_str("0fffffff-0000-7fff-bfff-ff0000000000").unwrap());
        let next = RunId::after(Some(from_the_future));
        assert!(next.raw_id(1) > from_the_future.raw_id(1 << 39));

        let raw_id = Uuid::from_u128(next.raw_id(1 << 39));
        assert_eq!((raw_id.get_version_num(), RunId::of(raw_id), RunId::line_of(raw_id)), (7, next, 1 << 39));
    }
}
