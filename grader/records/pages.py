"""The HTML templates. Everything that is put into one is escaped."""

import jinja2

_pages = jinja2.Environment(
    loader=jinja2.PackageLoader("grader.records"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_pages.filters["points"] = lambda number: f"{round(number, 2):g}"


def render(template: str, **values: object) -> str:
    return _pages.get_template(template).render(**values)
