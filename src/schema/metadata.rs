//! The columns that the connector adds to a stream's fields.

pub const RAW_ID: &str = "_airbyte_raw_id";
pub const EXTRACTED_AT: &str = "_airbyte_extracted_at";
pub const META: &str = "_airbyte_meta";
pub const GENERATION: &str = "_airbyte_generation_id";
pub const WHOLE_RECORD: &str = "_airbyte_data";
pub const EXTRA: &str = "_airbyte_extra";
/// Only in history tables.
pub const VALID_FROM: &str = "_airbyte_valid_from";
pub const VALID_TO: &str = "_airbyte_valid_to";
/// Only in batches and tombstones. It is set even when the deletion's time does not fit its own column.
pub const IS_DELETION: &str = "_airbyte_is_deletion";
/// Only in batches that are uploaded. A row in which it is false is left out.
pub const IS_SELECTED: &str = "_airbyte_is_selected";
/// The column by which a lookup tells stored rows apart, for as long as its transaction lasts.
pub const ROW_HANDLE: &str = "_airbyte_row";

/// The field by which a CDC source marks a deletion.
pub const DELETED_AT_FIELD: &str = "_ab_cdc_deleted_at";

/// Whether the column holds what the connector adds to each record.
pub fn is_metadata(name: &str) -> bool {
    [RAW_ID, EXTRACTED_AT, META, GENERATION].contains(&name)
}
