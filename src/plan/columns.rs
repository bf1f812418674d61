//! Gives each field of a stream its column, and adds the connector's own.

use std::collections::{HashMap, HashSet};

use super::bookkeeping::FieldColumn;
use super::declared::Kind;
use super::evolution;
use super::leftovers::Leftover;
use super::members::name_members;
use super::mode::{Cursor, Dedup};
use super::names::{Candidate, Outcome, normalize, python_spelling, resolve_collisions};
use super::stream_config::{Field, StreamConfig};
use crate::error::{Error, Result};
use crate::schema::ColumnType;
use crate::schema::fold;
use crate::schema::metadata::{
    DELETED_AT_FIELD, EXTRA, EXTRACTED_AT, GENERATION, IS_DELETION, META, RAW_ID, ROW_HANDLE, VALID_FROM, VALID_TO,
    WHOLE_RECORD,
};
use crate::schema::table::{Table, TableColumn};

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub column_type: ColumnType,
    pub source: Source,
}

/// Where a column's values come from.
#[derive(Debug, Clone)]
pub enum Source {
    Field(Field),
    WholeRecord,
    /// The record's members that no field takes.
    Extra,
    IsDeletion,
    RawId,
    ExtractedAt,
    Meta,
    Generation,
}

impl Column {
    /// What change entries and messages call the column's values.
    pub fn label(&self) -> String {
        match &self.source {
            Source::Field(field) => field.label(),
            _ => self.name.clone(),
        }
    }

    /// The columns in which rows stored without this one have its value, each with the path to it.
    /// Those rows may date from a time when the stream was schemaless, or when it was not.
    pub fn parents<'a>(&self, fields: &'a [FieldColumn]) -> Vec<(&'a str, Vec<String>)> {
        let path = match &self.source {
            Source::Field(field) if field.is_key || field.is_cursor => field.path.clone(),
            Source::IsDeletion => vec![DELETED_AT_FIELD.to_owned()],
            _ => return Vec::new(),
        };
        let parent = fields.iter().rfind(|field| !field.is_extracted && field.path == path[..1]);
        let parent = parent.filter(|parent| !parent.column.eq_ignore_ascii_case(&self.name));
        parent.map(|parent| (&*parent.column, path[1..].to_vec())).into_iter().chain([(WHOLE_RECORD, path)]).collect()
    }
}

pub(super) struct ColumnMapping {
    pub columns: Vec<Column>,
    /// The pairs of field and column to remember, those of departed fields included.
    pub fields: Vec<FieldColumn>,
    pub warnings: Vec<String>,
}

impl ColumnMapping {
    /// `stored` is the table to go by. Its rows stay unless the sync `starts_afresh`.
    pub fn new(
        config: &StreamConfig,
        known: &[FieldColumn],
        stored: Option<&Table>,
        starts_afresh: bool,
    ) -> Result<Self> {
        let mut mapping = Self { columns: Vec::new(), fields: known.to_vec(), warnings: Vec::new() };
        let mut extracted = Vec::new();
        let known_members: HashMap<_, _> =
            known.iter().map(|entry| (fold(&entry.column), &entry.members[..])).collect();
        for (field, (name, outcome)) in config.fields.iter().zip(name_columns(config, known, stored)) {
            let existing = stored.and_then(|table| table.column(&name));
            let name = existing.map_or(name, |column| column.name.clone());
            let remembered = known_members.get(&fold(&name)).copied().unwrap_or_default();
            let field = &Field { members: name_members(&field.declared, remembered, config.naming), ..field.clone() };
            if outcome == Outcome::Suffixed {
                mapping.warnings.push(format!(
                    "The name of field \"{}\" of stream {} collides with another column's, so it is stored in {name}.",
                    field.label(),
                    config.id
                ));
            }
            let column_type = match existing.map(|column| &column.column_type) {
                None => field.preferred_type(),
                Some(stored_type) if starts_afresh => evolution::type_when_replaced(stored_type, field),
                Some(stored_type) => {
                    let has_rows = stored.is_some_and(|table| table.has_rows);
                    mapping.evolve(config, field, stored_type, has_rows)?
                }
            };
            let list = if field.is_extracted { &mut extracted } else { &mut mapping.columns };
            list.push(Column { name, column_type, source: Source::Field(field.clone()) });
        }
        mapping.columns.extend(own_columns(config, stored, starts_afresh)?);
        mapping.columns.extend(extracted);
        mapping.remember_fields(config);
        Ok(mapping)
    }

    fn evolve(
        &mut self,
        config: &StreamConfig,
        field: &Field,
        stored: &ColumnType,
        has_rows: bool,
    ) -> Result<ColumnType> {
        let evolved = evolution::type_when_kept(stored, field);
        let (label, stream, preferred) = (field.label(), &config.id, field.preferred_type());
        if has_rows && field.is_key && !evolution::keeps_keys_matching(stored, &evolved) {
            return Err(Error::config(format!(
                "Field \"{label}\" is its primary key. That column would change from {stored} to \
                 {evolved}, and stored keys would no longer match new ones. Refresh the stream and remove its \
                 records, or give the field a type in column_types that holds the stored keys as they are."
            )));
        }
        if evolution::is_fallback(stored, &evolved, field) {
            let until = if evolved == preferred { "" } else { " until the table is next replaced" };
            self.warnings.push(format!(
                "Field \"{label}\" of stream {stream} is declared as {preferred}, but its column was {stored}. \
                 The column becomes {evolved}{until}, so that old and new values both fit."
            ));
        }
        Ok(evolved)
    }

    /// Moves the current fields to the end of the remembered ones.
    fn remember_fields(&mut self, config: &StreamConfig) {
        let current: Vec<FieldColumn> = (self.field_columns())
            .map(|(field, column)| FieldColumn {
                path: field.path.clone(),
                is_extracted: field.is_extracted,
                column: column.name.clone(),
                members: field.members.clone(),
                // A replacement may fail, and leave the rows as they are.
                format: field.format.as_ref().filter(|_| config.replace.is_none()).map(|format| format.text.clone()),
            })
            .collect();
        let identities: HashSet<_> = current.iter().map(|entry| (&entry.path, entry.is_extracted)).collect();
        self.fields.retain(|entry| !identities.contains(&(&entry.path, entry.is_extracted)));
        self.fields.extend(current);
    }

    pub fn field_columns(&self) -> impl Iterator<Item = (&Field, &Column)> {
        self.columns.iter().filter_map(|column| match &column.source {
            Source::Field(field) => Some((field, column)),
            _ => None,
        })
    }

    pub fn dedup(&self, config: &StreamConfig) -> Option<Dedup> {
        config.is_dedup.then(|| self.rule(config))
    }

    /// The rule that orders the versions of a row, whether or not the table keeps only the last.
    pub fn rule(&self, config: &StreamConfig) -> Dedup {
        let key = self.field_columns().filter(|(field, _)| field.is_key).map(|(_, column)| column.name.clone());
        let cursor = self.field_columns().find(|(field, _)| field.is_cursor).map(|(field, column)| Cursor {
            column: column.name.clone(),
            is_zoned: field.declared.kind == Kind::Timestamp { is_zoned: true },
        });
        Dedup { key: key.collect(), cursor, deletion_mode: config.deletion_mode }
    }

    /// The columns, and then those that only leftover rows have. Each of these keeps the type that `table` gives it.
    pub fn with_leftover_columns(&self, leftovers: &[Leftover], table: Option<&Table>) -> Vec<Column> {
        let mut columns = self.columns.clone();
        let mut names: HashSet<String> = columns.iter().map(|column| fold(&column.name)).collect();
        let mark = TableColumn::new(IS_DELETION, ColumnType::Boolean);
        let marks = leftovers.iter().filter_map(|leftover| leftover.dedup.as_ref().and(Some(&mark)));
        for column in leftovers.iter().flat_map(|leftover| &leftover.columns).chain(marks) {
            let column = table.and_then(|table| table.column(&column.name)).unwrap_or(column);
            let field = self.fields.iter().rfind(|field| field.column.eq_ignore_ascii_case(&column.name));
            let source = match (column.name.as_str(), field) {
                (IS_DELETION, _) => Source::IsDeletion,
                (WHOLE_RECORD, _) => Source::WholeRecord,
                (EXTRA, None) => Source::Extra,
                (_, Some(field)) => Source::Field(Field::departed(field)),
                // A user's column, in the copies that a replacement made.
                (_, None) => continue,
            };
            if names.insert(fold(&column.name)) {
                columns.push(Column { name: column.name.clone(), column_type: column.column_type.clone(), source });
            }
        }
        columns
    }
}

impl From<&Column> for TableColumn {
    fn from(column: &Column) -> Self {
        Self::new(&column.name, column.column_type.clone())
    }
}

fn name_columns(config: &StreamConfig, known: &[FieldColumn], stored: Option<&Table>) -> Vec<(String, Outcome)> {
    let StreamConfig { fields, naming, .. } = config;
    // Collecting keeps each column's latest owner.
    let owners: HashMap<String, &FieldColumn> = known.iter().map(|entry| (fold(&entry.column), entry)).collect();
    let mut held: HashMap<_, _> = owners.values().map(|entry| ((&entry.path, entry.is_extracted), *entry)).collect();
    let mut candidates: Vec<Candidate<String>> = Vec::new();

    let by_lower_case: HashMap<String, &String> =
        stored.into_iter().flat_map(Table::columns).map(|column| (column.name.to_lowercase(), &column.name)).collect();
    for field in fields {
        let own = match (field.is_extracted, field.is_key) {
            (false, _) => field.label(),
            (true, true) => format!("_airbyte_key_{}", field.label()),
            (true, false) => format!("_airbyte_cursor_{}", field.label()),
        };
        let spellings = [normalize(&own).to_lowercase(), python_spelling(&own)];
        candidates.push(Candidate {
            held: held.remove(&(&field.path, field.is_extracted)).map(|entry| entry.column.clone()),
            own: naming.apply(&own),
            inherited: spellings.iter().filter_map(|name| by_lower_case.get(name).copied().cloned()).collect(),
        });
    }

    // A field that was renamed at the source arrives as a new one that normalizes alike.
    let identity = |path: &[String], is_extracted| (naming.apply(&path.join(".")), is_extracted);
    let departed = known.iter().filter(|entry| held.contains_key(&(&entry.path, entry.is_extracted)));
    let mut departed: HashMap<_, _> =
        departed.rev().map(|entry| (identity(&entry.path, entry.is_extracted), &entry.column)).collect();
    for (field, candidate) in fields.iter().zip(&mut candidates).filter(|(_, candidate)| candidate.held.is_none()) {
        candidate.held = departed.remove(&identity(&field.path, field.is_extracted)).cloned();
    }

    let reserved =
        [RAW_ID, EXTRACTED_AT, META, GENERATION, WHOLE_RECORD, EXTRA, IS_DELETION, ROW_HANDLE, VALID_FROM, VALID_TO]
            .map(str::to_owned);
    let taken = owners.into_keys().chain(reserved).collect();
    resolve_collisions(&candidates, taken, |name| stored.is_some_and(|table| table.column(name).is_some()))
}

/// The connector's own columns. Each keeps the older type that an adopted table may have.
fn own_columns(config: &StreamConfig, stored: Option<&Table>, starts_afresh: bool) -> Result<Vec<Column>> {
    use ColumnType::*;
    let all = [
        (config.is_schemaless(), WHOLE_RECORD, Source::WholeRecord, [Json, Varchar]),
        (config.keeps_undeclared_fields && !config.is_schemaless(), EXTRA, Source::Extra, [Json, Varchar]),
        (true, RAW_ID, Source::RawId, [Uuid, Varchar]),
        (true, EXTRACTED_AT, Source::ExtractedAt, [TimestampTz, Timestamp]),
        (true, META, Source::Meta, [Json, Varchar]),
        (true, GENERATION, Source::Generation, [BigInt, Integer]),
        (config.uses_key(), IS_DELETION, Source::IsDeletion, [Boolean, Boolean]),
    ];
    (all.into_iter().filter(|(is_wanted, ..)| *is_wanted))
        .map(|(_, name, source, types)| {
            let column_type = match stored.and_then(|table| Some((table, &table.column(name)?.column_type))) {
                Some((_, stored_type)) if types.contains(stored_type) => stored_type,
                Some((table, stored_type)) if !starts_afresh => {
                    return Err(Error::config(format!(
                        "Column {name} of {} is {stored_type}, but the connector needs it as {}. \
                         Rename or drop that column.",
                        table.name, types[0]
                    )));
                }
                _ => &types[0],
            };
            Ok(Column { name: name.to_owned(), column_type: column_type.clone(), source })
        })
        .collect()
}
