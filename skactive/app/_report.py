"""A job's report: one HTML file that needs no other, and that runs no script."""

from datetime import UTC, datetime
from html import escape
from typing import Any

from skactive import __version__

_STYLE = """
body { max-width: 46rem; margin: 2.5rem auto; padding: 0 1rem; color: #1a1d2b;
  font: 100%/1.5 -apple-system, "Segoe UI", Inter, Roboto, system-ui, sans-serif; }
h1 { margin-bottom: 0; font-size: 1.6rem; }
h2 { margin: 1.8rem 0 0.4rem; font-size: 1.1rem; break-after: avoid; }
h1, p, td { overflow-wrap: anywhere; }
p { margin: 0.5rem 0; white-space: pre-wrap; }
header p { margin-top: 0; color: #5a6075; }
section:first-of-type p:first-of-type { padding: 0.7rem 1rem; border-left: 4px solid #3b4fd8;
  background: #eceffd; font-weight: 600; }
table { width: 100%; border-collapse: collapse; font-size: 0.9rem; }
th, td { padding: 0.3rem 0.6rem 0.3rem 0; border-bottom: 1px solid #dfe2ec; text-align: start; }
th { color: #5a6075; }
tr { break-inside: avoid; }
@page { margin: 2cm; }
@media print { body { max-width: none; margin: 0; font-size: 10.5pt; } }
"""


def report(name: str, sections: list[dict[str, Any]]) -> bytes:
    """Write up the file `name`. Each section has a title, and paragraphs of text or a table."""
    made = f"Made by skactive {__version__} on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC."
    page = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Labeling report: {escape(name)}</title>
<style>{_STYLE}</style>
</head>
<body>
<header><h1>Labeling report: <bdi>{escape(name)}</bdi></h1><p>{made}</p></header>
<main>
{"".join(map(_section, sections))}
</main>
</body>
</html>
"""
    return page.encode(errors="replace")


def _section(section: dict[str, Any]) -> str:
    parts = [f"<h2>{escape(section['title'])}</h2>"]
    parts += [f"<p>{escape(text)}</p>" for text in section.get("text", [])]
    if section.get("rows"):
        headings = "".join(f'<th scope="col">{escape(text)}</th>' for text in section["headings"])
        rows = "\n".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in section["rows"])
        parts.append(f"<table><thead><tr>{headings}</tr></thead><tbody>\n{rows}\n</tbody></table>")
    return "<section>" + "\n".join(parts) + "</section>\n"


def _cell(value: Any) -> str:
    return f"<td><bdi>{escape(str(value))}</bdi></td>"
