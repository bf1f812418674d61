//! What a sync does with the rows that an earlier one left in staging.

use super::bookkeeping::{StagedPlan, StreamEntry};
use super::evolution;
use super::finish::Waiting;
use super::snapshot::Snapshot;
use super::steps::{self, Publication, Step};
use super::stream_config::{Replace, StreamConfig};
use crate::error::{Error, Result};
use crate::schema::table::{Table, TableName};

pub(super) struct Leftover<'a> {
    record: &'a StreamEntry,
    plan: &'a StagedPlan,
    table: &'a Table,
}

pub(super) struct Outcome<'a> {
    pub steps: Vec<Step>,
    /// The stream's table once the steps have run.
    pub target: Option<Table>,
    /// The staging table that this sync goes on filling.
    pub resumed: Option<&'a Table>,
}

#[derive(Debug, PartialEq, Eq)]
enum Decision {
    Resume,
    Discard,
    /// The rows were acknowledged and the source will not send them again.
    Apply,
}

impl<'a> Leftover<'a> {
    pub fn find(record: Option<&'a StreamEntry>, snapshot: &'a Snapshot) -> Option<Self> {
        let (record, plan) = (record?, record?.staged.as_ref()?);
        Some(Self { record, plan, table: snapshot.table(&plan.table)? })
    }
}

fn decide(staged: Option<Replace>, staged_generation: Option<i64>, current: Option<Replace>) -> Decision {
    match (staged, current) {
        (Some(Replace::ByMode), _) | (_, Some(Replace::ByMode)) => Decision::Discard,
        (Some(_), _) if staged == current => Decision::Resume,
        (_, Some(Replace::ByGeneration { minimum, .. })) if minimum > staged_generation.unwrap_or(0) => {
            Decision::Discard
        }
        _ => Decision::Apply,
    }
}

pub(super) fn recover<'a>(
    leftover: Option<Leftover<'a>>,
    config: &StreamConfig,
    name: &TableName,
    stored: Option<&Table>,
) -> Result<Outcome<'a>> {
    let mut outcome = Outcome { steps: Vec::new(), target: stored.cloned(), resumed: None };
    let Some(Leftover { record, plan, table }) = leftover else { return Ok(outcome) };
    match decide(plan.replace, plan.generation, config.replace) {
        Decision::Resume => outcome.resumed = Some(table),
        Decision::Discard => outcome.steps.push(Step::Drop(table.name.clone())),
        Decision::Apply => {
            let mut target = steps::make_room(name, stored, table, &mut outcome.steps);
            if let Some(stored) = stored.filter(|stored| stored.has_rows) {
                check_key(plan, stored, &target).map_err(|error| error.in_stream(&config.id))?;
            }
            steps::publish(Publication::new(record, table, target.clone()), Waiting::InStaging, &mut outcome.steps);

            let kept = config.kept_generations().zip(plan.generation);
            target.has_kept_generations |= kept.is_some_and(|(kept, generation)| kept.contains(&generation));
            target.has_rows = true;
            outcome.target = Some(target);
        }
    }
    Ok(outcome)
}

fn check_key(plan: &StagedPlan, stored: &Table, widened: &Table) -> Result<()> {
    for name in plan.dedup.iter().flat_map(|dedup| &dedup.key) {
        if let Some((old, new)) = stored.column(name).zip(widened.column(name))
            && evolution::spoils_key(&old.column_type, &new.column_type)
        {
            return Err(Error::config(format!(
                "an unfinished refresh staged rows whose primary key {name} cannot be compared with the stored {} \
                 values. Refresh the stream and remove its records.",
                old.column_type
            )));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Decision::*;
    use super::*;

    #[test]
    fn acknowledged_rows_are_dropped_only_by_a_later_replacement() {
        let (dedup, overwrite) = (None, Some(Replace::ByMode));
        let refresh = |minimum, current| Some(Replace::ByGeneration { minimum, current });
        for (staged, generation, current, expected) in [
            (refresh(5, 5), Some(5), refresh(5, 5), Resume),
            (refresh(5, 5), Some(5), refresh(6, 6), Discard),
            (refresh(5, 5), Some(5), refresh(5, 6), Apply),
            (refresh(5, 5), Some(5), dedup, Apply),
            (refresh(5, 5), Some(5), overwrite, Discard),
            (overwrite, None, overwrite, Discard),
            (overwrite, Some(5), dedup, Discard),
            (dedup, Some(5), dedup, Apply),
            (dedup, Some(5), refresh(5, 5), Apply),
            (dedup, Some(5), refresh(6, 6), Discard),
            (dedup, None, refresh(1, 1), Discard),
            (dedup, None, overwrite, Discard),
        ] {
            assert_eq!(decide(staged, generation, current), expected, "{staged:?}, then {current:?}");
        }
    }
}
