"""What all our HTML pages share: one look, and one self-contained file that cannot use the network."""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from deepvque import __version__
from deepvque.errors import counted
from deepvque.files import as_utf8

_SHARED = Path(__file__).parent


def render_page(
    template: Path, *, title: str, data: Any, charts: bool = True, scripts: Sequence[str] = (), **context: Any
) -> str:
    """The page of `template`, which extends "base.html", with the .css and .js files of the same name beside it.

    Scripts find `data` as `page.data`, with arrays as lists, dataclasses as objects, and NaN as null. The template
    gets `title` and `context`. `charts=False` leaves out plotly.js, which is nearly 5 MB. `scripts` names more
    scripts, beside the template or in this folder, which run before its own.
    """
    plotting = [resources.files("plotly") / "package_data" / "plotly.min.js", _SHARED / "charts.js"] if charts else []
    more = [template.parent / name if (template.parent / name).exists() else _SHARED / name for name in scripts]
    script_files = _SHARED / "page.js", *plotting, *more, *_own(template, ".js")
    sources = [file.read_text(encoding="utf-8") for file in script_files]
    styles = [file.read_text(encoding="utf-8") for file in (_SHARED / "page.css", *_own(template, ".css"))]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, _SHARED]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(number=number, counted=counted)
    page = environment.get_template(template.name).render(
        title=title,
        version=__version__,
        policy=_policy(sources),
        styles=map(Markup, styles),
        scripts=map(Markup, sources),
        data_json=_embedded(data),
        **context,
    )
    return as_utf8(page)


def number(value: float | None, style: str = "z.3f") -> str:
    """With a true minus sign, and a dash for none."""
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return format(value, style).replace("-", "\N{MINUS SIGN}")


def _own(template: Path, suffix: str) -> list[Path]:
    file = template.with_suffix(suffix)
    return [file] if file.exists() else []


def _policy(scripts: list[str]) -> str:
    """Nothing is fetched, and no script runs but these. plotly.js needs inline styles, and blobs to save a picture."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data: blob:; "
        "base-uri 'none'; form-action 'none'"
    )


def _embedded(data: Any) -> Markup:
    """JSON without a "<", so that no text in it can end its script element."""
    plain = msgspec.to_builtins(data, enc_hook=lambda array: array.tolist())
    finite = json.loads(json.dumps(plain), parse_constant=lambda _: None)  # JSON lacks NaN and infinity
    text = json.dumps(finite, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))
