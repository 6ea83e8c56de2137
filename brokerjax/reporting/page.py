"""Writing the report: one page that needs no other file, and its parts as files too."""

import base64
import io
import os
import re
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from brokerjax.errors import InputError
from brokerjax.reporting.axes import STYLE
from brokerjax.reporting.markup import latex, markdown
from brokerjax.reporting.sections import Section, run_sections, sweep_sections
from brokerjax.reporting.tables import Table
from brokerjax.store.files import refuse_foreign_folder, write_atomically
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.file import SWEEP_FILE

_PAGE = "report.html"


def _prepare(section: Section, folder: Path) -> dict[str, Any]:
    if isinstance(section, Table):
        stem = re.sub(r"[^a-z0-9]+", "-", section.title.lower()).strip("-")[-80:]
        for suffix, form in {"md": markdown, "tex": latex}.items() if section.rows else ():
            write_atomically(folder / "tables" / f"{stem}.{suffix}", form(section).encode())
        return section._asdict()
    for suffix in ("pdf", "svg", "png"):
        section.figure.savefig(image := io.BytesIO(), format=suffix)
        write_atomically(folder / "figures" / f"{section.name}.{suffix}", image.getvalue())
        section.figure.set_layout_engine("none")  # once is enough, and it takes most of the time
    return section._asdict() | {"png": base64.b64encode(image.getvalue()).decode()}


def _refuse_unusable(out: Path, folder: Path) -> None:
    if out.resolve() != folder.resolve():
        refuse_foreign_folder(out, _PAGE)
    nearest = next(path for path in (out, *out.resolve().parents) if path.exists())
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {out}. Give --out another folder for the report.")


def write_report(folder: Path, out: Path) -> Path:
    _refuse_unusable(out, folder)
    is_sweep = (folder / SWEEP_FILE).exists()
    sections = sweep_sections(folder) if is_sweep else run_sections(RunFolder(folder))
    prepared = []
    with matplotlib.rc_context(STYLE):
        for section in sections:
            if out != folder and not (out / _PAGE).exists():  # marks it as ours, should this stop
                write_atomically(out / _PAGE, b"")
            prepared.append(_prepare(section, out))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    page = templates.get_template("page.html").render(name=folder.resolve().name, sections=prepared)
    write_atomically(out / _PAGE, page.encode())
    return out / _PAGE
