"""Writing a log's file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from brokerjax.logs.schema import is_parquet
from brokerjax.store.files import appearing_whole
from brokerjax.store.migrations import FORMAT_VERSION


def write_log(out: Path, parts: Iterable[pa.Table]) -> None:
    kind = pyarrow.parquet.ParquetWriter if is_parquet(out) else pyarrow.csv.CSVWriter
    first = next(rest := iter(parts))
    schema = first.schema.with_metadata({"format_version": str(FORMAT_VERSION)})
    with appearing_whole(out) as stream, kind(stream, schema) as writer:
        for table in chain([first], rest):
            writer.write_table(table)
