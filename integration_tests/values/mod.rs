//! Which column a field gets, and what each value becomes in it.

mod cases;
mod change_entries;
mod column_types;
mod containers;
mod declared_types;
mod formats;
mod nested;
mod scalars;
mod sparse_rows;
mod temporal;
