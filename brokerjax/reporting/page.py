"""Writing the report: one page that needs no other file, and its figures as files too."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from brokerjax.reporting.figures import STYLE
from brokerjax.reporting.sections import Plot, Section, run_sections, sweep_sections
from brokerjax.store.files import write_atomically
from brokerjax.store.folder import RunFolder
from brokerjax.sweeps.summary import SWEEP_FILE


def _prepare(section: Section, folder: Path) -> dict[str, Any]:
    if not isinstance(section, Plot):
        return section._asdict()
    image = io.BytesIO()
    section.figure.savefig(image, format="png")
    write_atomically(folder / "figures" / f"{section.name}.png", image.getvalue())
    return section._asdict() | {"png": base64.b64encode(image.getvalue()).decode()}


def write_report(folder: Path) -> Path:
    is_sweep = (folder / SWEEP_FILE).exists()
    sections = sweep_sections(folder) if is_sweep else run_sections(RunFolder(folder))
    with matplotlib.rc_context(STYLE):
        prepared = [_prepare(section, folder) for section in sections]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    page = templates.get_template("page.html").render(name=folder.resolve().name, sections=prepared)
    write_atomically(folder / "report.html", page.encode())
    return folder / "report.html"
