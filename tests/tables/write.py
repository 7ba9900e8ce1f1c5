"""Writes this folder's Parquet files with pyarrow: the table of types.csv, a Change Table with one break, and a bomb."""

from datetime import date, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

table = pa.table({
    "id": pa.array([9007199254740993, -9223372036854775808, 3], pa.int64()),
    "unsigned": pa.array([18446744073709551615, 0, None], pa.uint64()),
    "small": pa.array([4294967295, 7, None], pa.uint32()),
    "net": pa.array([Decimal("46.40"), Decimal("-0.05"), None], pa.decimal128(9, 2)),
    "wide": pa.array([Decimal("12345678901234567890.123456789012345678"), Decimal(-1), None], pa.decimal128(38, 18)),
    "double": pa.array([1e21, 46.4, float("-inf")]),
    "float": pa.array([0.1, 5.0, float("nan")], pa.float32()),
    "city": ['Kraków, "Old"\nTown', "", None],
    "flag": [True, False, None],
    "day": [date(2026, 9, 14), date(1969, 12, 31), None],
    "clock": pa.array([time(6, 0, 0, 250000), time(0, 0), None], pa.time64("us")),
    "at": pa.array([1789365600000000001, -500000000, None], pa.timestamp("ns", "Europe/Warsaw")),
    "local": pa.array([1789365600000, 1789365600250, None], pa.timestamp("ms")),
    "uuid": pa.array([UUID(int=255).bytes, None, None], pa.uuid()),
    "bytes": [b"\x00\xff", b"", None],
})
folder = Path(__file__).parent
pq.write_table(table, folder / "types.parquet", store_schema=False)
old = {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True, "use_dictionary": False}
nested = table.append_column("legs", pa.array([[1, 2], [], None]))
pq.write_table(nested, folder / "old.parquet", row_group_size=2, compression="zstd", store_schema=False, **old)

changes = pa.table({
    "header__change_seq": [f"2026091506000000{number:019}" for number in (1, 2, 2)],
    "header__change_oper": ["I", "B", "U"],
    "header__timestamp": pa.array([1789452000000000] * 3, pa.timestamp("us")),
    "id": pa.array([9007199254740993] * 3, pa.int64()),
    "amount": pa.array([Decimal("38.00"), Decimal("380.00"), Decimal("1.00")], pa.decimal128(9, 2)),
})
pq.write_table(changes, folder / "FARES__ct.parquet", store_schema=False)

pq.write_table(pa.table({"id": ["0" * (257 << 20)]}), folder / "bomb.parquet", compression="zstd", write_statistics=False)
