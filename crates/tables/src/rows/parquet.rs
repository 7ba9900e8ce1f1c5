//! Parquet as rows, read by column: the crate's own row reader cuts nanoseconds off old timestamps.

use std::{
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
};

use num_bigint::BigInt;
use parquet::{
    basic::{ConvertedType, LogicalType, Repetition, TimeUnit},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    errors::ParquetError,
    file::reader::{FileReader, SerializedFileReader},
    schema::types::ColumnDescriptor,
};
use tickmark_evidence::Invalid;

use super::{Row, Rows, Source, typed};
use crate::shown;

const BATCH_ROWS: usize = 256;
/// Of one column in one group of rows, as the file states it. A page of it is unpacked whole.
const MAX_CHUNK_BYTES: i64 = 256 << 20;
/// A chunk may be larger if it unpacks to no more than this many times its size.
const MAX_RATIO: i64 = 200;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

type Cells = Vec<Option<String>>;

/// The crate panics on some damaged files.
fn guarded<T>(read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Invalid> {
    let read = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(fault("it is damaged".into())));
    read.map_err(|why| {
        Invalid(format!(
            "this Parquet file cannot be read ({why}); export it again, with Snappy, gzip, LZ4 or Zstandard"
        ))
    })
}

fn fault(why: String) -> ParquetError {
    ParquetError::General(why)
}

fn open(source: &Source) -> Result<SerializedFileReader<File>, Invalid> {
    let file = source.seekable()?;
    guarded(|| SerializedFileReader::new(file))
}

pub(super) fn columns(source: &Source) -> Result<Vec<String>, Invalid> {
    Ok(open(source)?.metadata().file_metadata().schema().get_fields().iter().map(|it| it.name().into()).collect())
}

fn batch<T: DataType>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    text: impl Fn(&T::T) -> Option<String>,
) -> Result<Cells, ParquetError> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, ..) = reader.read_records(BATCH_ROWS, Some(&mut levels), None, &mut values)?;
    let mut values = values.iter();
    let cell = |row: usize| match levels.get(row) {
        Some(0) => Ok(None),
        _ => (values.next().and_then(&text).map(Some))
            .ok_or_else(|| fault(format!("{} holds a value that its type does not allow", shown(column.name())))),
    };
    (0..rows).map(cell).collect()
}

fn integer(column: &ColumnDescriptor, signed: i64, unsigned: u64) -> Option<String> {
    let scaled = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => i128::from(signed) * 1_000_000,
        TimeUnit::MICROS => i128::from(signed) * 1_000,
        TimeUnit::NANOS => i128::from(signed),
    };
    use ConvertedType as Old;
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(it)), _) => typed::timestamp(scaled(&it.unit)),
        (Some(LogicalType::Time(it)), _) => typed::time(scaled(&it.unit)),
        (_, Old::TIMESTAMP_MILLIS) => typed::timestamp(scaled(&TimeUnit::MILLIS)),
        (_, Old::TIMESTAMP_MICROS) => typed::timestamp(scaled(&TimeUnit::MICROS)),
        (_, Old::TIME_MILLIS) => typed::time(scaled(&TimeUnit::MILLIS)),
        (_, Old::TIME_MICROS) => typed::time(scaled(&TimeUnit::MICROS)),
        (_, Old::DATE) => typed::date(signed.try_into().ok()?),
        (_, Old::DECIMAL) => typed::decimal(signed.into(), column.type_scale()),
        (_, Old::UINT_8 | Old::UINT_16 | Old::UINT_32 | Old::UINT_64) => Some(unsigned.to_string()),
        _ => Some(signed.to_string()),
    }
}

fn bytes(column: &ColumnDescriptor, bytes: &[u8]) -> Option<String> {
    use ConvertedType as Old;
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Uuid), _) => typed::uuid(bytes),
        (_, Old::DECIMAL) => typed::decimal(BigInt::from_signed_bytes_be(bytes), column.type_scale()),
        (_, Old::UTF8 | Old::ENUM | Old::JSON) => str::from_utf8(bytes).ok().map(String::from),
        _ => Some(hex::encode(bytes)),
    }
}

fn cells(reader: &mut ColumnReader, column: &ColumnDescriptor) -> Result<Cells, ParquetError> {
    use ColumnReader::*;
    match reader {
        BoolColumnReader(it) => batch(it, column, |value| Some(value.to_string())),
        Int32ColumnReader(it) => batch(it, column, |n| integer(column, (*n).into(), n.cast_unsigned().into())),
        Int64ColumnReader(it) => batch(it, column, |n| integer(column, *n, n.cast_unsigned())),
        Int96ColumnReader(it) => batch(it, column, |value| {
            let [low, high, day] = <[u32; 3]>::try_from(value.data()).ok()?.map(i128::from);
            typed::timestamp((day - JULIAN_DAY_OF_1970) * typed::DAY_NANOSECONDS + (high << 32) + low)
        }),
        FloatColumnReader(it) => batch(it, column, |value| Some(typed::float(value))),
        DoubleColumnReader(it) => batch(it, column, |value| Some(typed::float(value))),
        ByteArrayColumnReader(it) => batch(it, column, |value| bytes(column, value.data())),
        FixedLenByteArrayColumnReader(it) => batch(it, column, |value| bytes(column, value.data())),
    }
}

struct Batches {
    file: SerializedFileReader<File>,
    leaves: Vec<usize>,
    next_group: usize,
    readers: Vec<ColumnReader>,
    /// In the group that `readers` are of.
    rows_left: i64,
}

impl Batches {
    /// The next rows' cells, by column; `None` at the end.
    fn next(&mut self) -> Result<Option<Vec<Cells>>, ParquetError> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            let chunks = self.leaves.iter().map(|leaf| group.metadata().column(*leaf));
            let mut sizes = chunks.map(|it| (it.uncompressed_size(), it.compressed_size().saturating_mul(MAX_RATIO)));
            if sizes.any(|(size, most)| size > MAX_CHUNK_BYTES.max(most)) {
                let mib = MAX_CHUNK_BYTES >> 20;
                return Err(fault(format!("a column unpacks to over {mib} MiB and {MAX_RATIO} times its size")));
            }
            self.readers = self.leaves.iter().map(|leaf| group.get_column_reader(*leaf)).collect::<Result<_, _>>()?;
            (self.rows_left, self.next_group) = (group.metadata().num_rows(), self.next_group + 1);
        }
        let schema = self.file.metadata().file_metadata().schema_descr();
        let read = self.readers.iter_mut().zip(&self.leaves).map(|(reader, leaf)| cells(reader, &schema.column(*leaf)));
        let (columns, rows) = (read.collect::<Result<Vec<_>, _>>()?, self.rows_left.min(BATCH_ROWS as i64));
        if rows < 0 || columns.iter().any(|cells| cells.len() as i64 != rows) {
            return Err(fault("a column has more or fewer values than there are rows".into()));
        }
        self.rows_left -= rows;
        Ok(Some(columns))
    }
}

pub(super) fn rows(source: &Source, chosen: &[usize]) -> Result<Rows, Invalid> {
    let file = open(source)?;
    let schema = file.metadata().file_metadata().schema_descr();
    let leaf_of = |at: &usize| {
        let field = &schema.root_schema().get_fields()[*at];
        let is_flat = field.is_primitive() && field.get_basic_info().repetition() != Repetition::REPEATED;
        let leaf = (0..schema.num_columns()).find(|leaf| is_flat && schema.get_column_root_idx(*leaf) == *at);
        leaf.ok_or_else(|| {
            Invalid(format!("the column {} is nested; export it as text, or leave it out", shown(field.name())))
        })
    };
    let leaves = chosen.iter().map(leaf_of).collect::<Result<_, _>>()?;
    let mut batches = Batches { file, leaves, next_group: 0, readers: Vec::new(), rows_left: 0 };
    let by_row = |columns: Result<Vec<Cells>, Invalid>| match columns {
        Ok(mut columns) => (0..columns.first().map_or(0, Vec::len))
            .map(|row| Ok(columns.iter_mut().map(|cells| cells[row].take()).collect()))
            .collect(),
        Err(why) => vec![Err(why)],
    };
    let rows = std::iter::from_fn(move || guarded(|| batches.next()).transpose()).flat_map(by_row);
    Ok(Box::new((1..).zip(rows).map(|(number, cells)| Ok(Row { number, cells: cells? }))))
}
