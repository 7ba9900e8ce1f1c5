//! The table of sample sizes by frequency.

pub use tickmark_audit::sizes::SizeRow;
