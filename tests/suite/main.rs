//! All the integration tests, in one binary because each one links DataFusion.

mod aggregates;
mod api;
mod clouds;
#[cfg(feature = "ballista")]
mod cluster;
mod command_line;
mod compression;
mod damage;
#[cfg(unix)]
mod databases;
mod datasets;
mod encryption;
mod faults;
mod format1;
mod golden;
mod life;
mod lookups;
mod object_stores;
mod originals;
mod pruning;
mod released;
mod repair;
mod round_trip;
mod silent_faults;
mod sql_logic;
mod store_faults;
mod support;
mod types;
mod values;
mod workbooks;
mod writing;
