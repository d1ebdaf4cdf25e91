"""Reads Pipfile and pyproject.toml, including the [tool.uv] and [tool.poetry] tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpubuild.core.configfiles import parse_toml
from gpubuild.project.lines import absolute, git_source, pip_line, unreadable
from gpubuild.project.model import PYTHON, Constraint, Contents, Role
from gpubuild.project.requirements import RequirementsReader
from gpubuild.project.text import LineNumbers, read_project_text

Table = Mapping[str, Any]


def read_pyproject(file: Path, contents: Contents) -> None:
    text = read_project_text(file, contents)
    table, numbers = parse_toml(text, file), LineNumbers(text)
    project, tools = table.get("project", {}), table.get("tool", {})
    uv = tools.get("uv", {})

    def listed(texts: list[Any], where: str, role: Role, group: str = "") -> list[Constraint]:
        if not isinstance(texts, list):
            raise TypeError(f"the requirements in [{where}] are not a list")
        # An item that is a table includes another group, which is read anyway.
        lines = [
            pip_line(item.strip(), file, numbers.of(item, where)) for item in texts if isinstance(item, str)
        ]
        return [replace(line, role=role, group=group) for line in lines]

    lines = listed(project.get("dependencies", []), "project", Role.REQUIRED)
    for where, groups in (
        ("project.optional-dependencies", project.get("optional-dependencies", {})),
        ("dependency-groups", table.get("dependency-groups", {})),
        ("tool.uv", {"dev": uv.get("dev-dependencies", [])}),
    ):
        for group, texts in groups.items():
            lines += listed(texts, where, Role.OPTIONAL, group)
    lines += listed(uv.get("constraint-dependencies", []), "tool.uv", Role.CONSTRAINT)
    overrides = listed(uv.get("override-dependencies", []), "tool.uv", Role.CONSTRAINT)
    overridden = {line.name for line in overrides}
    lines = [replace(line, specifier=SpecifierSet()) if line.name in overridden else line for line in lines]
    contents.constraints += [*lines, *overrides, *_uv_sources(uv, file, numbers)]
    if python := project.get("requires-python"):
        line = pip_line(f"{PYTHON}{python}", file, numbers.of("requires-python", "project"))
        contents.constraints.append(replace(line, name=PYTHON, role=Role.CONSTRAINT))
    if "dependencies" in project.get("dynamic", ()):
        names = tools.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
        for name in [names] if isinstance(names, str) else names:
            RequirementsReader(contents).read_file(file.parent / name, included_at=str(file))
    if "poetry" in tools:
        _read_poetry(tools["poetry"], file, numbers, contents)


def read_pipfile(file: Path, contents: Contents) -> None:
    text = read_project_text(file, contents)
    table, numbers = parse_toml(text, file), LineNumbers(text)
    read_pipenv_settings(table.get("source", []), table.get("requires", {}), file, numbers, contents)
    for section, packages in table.items():
        if section not in ("source", "requires", "scripts", "pipenv"):
            for name, entry in packages.items():
                line = pipenv_line(name, entry, table.get("source", []), file, numbers.of(name, section))
                is_main = section == "packages"
                contents.constraints.append(
                    line if is_main else replace(line, role=Role.OPTIONAL, group=section)
                )


def read_pipenv_settings(
    sources: list[Table], requires: Table, file: Path, numbers: LineNumbers, contents: Contents
) -> None:
    """Read the Python version and the main index, which have the same form in Pipfile and Pipfile.lock."""
    for source in sources[:1]:
        options = contents.index_options.with_main_index(source["url"])
        contents.index_options = options.set_at(file, numbers.of(source["url"]))
    for key in ("python_version", "python_full_version"):
        if key in requires:
            line = pip_line(f"{PYTHON}=={requires[key]}.*", file, numbers.of(key))
            contents.constraints.append(replace(line, role=Role.CONSTRAINT, text=f"{key} = {requires[key]}"))


def pipenv_line(name: str, entry: str | Table, sources: list[Table], file: Path, number: int) -> Constraint:
    fields: Table = {"version": entry} if isinstance(entry, str) else entry
    version = str(fields.get("version", "*")).strip()
    source = _source_in(fields, file)
    version = "" if version == "*" or source else f"=={version}" if version[:1].isdigit() else version
    # A Pipfile may write a marker's variable as a key of its own.
    variables = ("os_name", "sys_platform", "platform_system", "platform_machine", "python_version")
    markers = [fields.get("markers"), *(f"{key} {fields[key]}" for key in variables if key in fields)]
    other_indexes = {index.get("name"): index["url"] for index in sources[1:]}
    return replace(
        pip_line(f"{name} {version}", file, number),
        marker=" and ".join(f"({marker})" for marker in markers if marker),
        extras=tuple(fields.get("extras", ())),
        source=source,
        hashes=tuple(fields.get("hashes", ())),
        index=other_indexes.get(fields.get("index"), ""),
    )


def _source_in(fields: Table, file: Path) -> str:
    """Return the repository, path or URL that a uv, Poetry or Pipenv entry names, or "" if it names none."""
    if "git" in fields:
        revision = next((fields[key] for key in ("rev", "ref", "tag", "branch") if key in fields), "")
        return git_source(fields["git"], revision, fields.get("subdirectory", ""))
    return next((absolute(fields[key], file) for key in ("path", "url", "file") if key in fields), "")


def _uv_sources(uv: Table, file: Path, numbers: LineNumbers) -> Iterator[Constraint]:
    indexes = {index.get("name"): index["url"] for index in uv.get("index", ()) if index.get("explicit")}
    for name, entries in uv.get("sources", {}).items():
        for fields in entries if isinstance(entries, list) else [entries]:
            yield Constraint(
                canonicalize_name(name),
                SpecifierSet(),
                file,
                numbers.of(name, "tool.uv.sources"),
                Role.CONSTRAINT,
                marker=fields.get("marker", ""),
                # For a workspace member this is empty. The member's folder comes from the lock file.
                source=_source_in(fields, file),
                index=indexes.get(fields.get("index"), ""),
            )


def _read_poetry(poetry: Table, file: Path, numbers: LineNumbers, contents: Contents) -> None:
    sources = poetry.get("source", [])
    primary = [
        source
        for source in sources
        if source.get("priority", "primary") in ("primary", "default") and not source.get("secondary")
    ]
    others = [source for source in sources if source not in primary and source.get("priority") != "explicit"]
    if primary or others:
        indexes = (
            *([source.get("url") for source in primary] or [None]),
            *(source.get("url") for source in others),
        )
        options = replace(contents.index_options, indexes=indexes)
        contents.index_options = options.set_at(file, numbers.of("source", "tool.poetry"))
    urls = {source["name"]: source.get("url", "") for source in sources}
    tables = {
        "dependencies": ("", poetry.get("dependencies", {})),
        "dev-dependencies": ("dev", poetry.get("dev-dependencies", {})),
    }
    for group, table in poetry.get("group", {}).items():
        tables[f"group.{group}.dependencies"] = (group, table.get("dependencies", {}))
    extra_of: dict[str, str] = {
        canonicalize_name(name): extra for extra, names in poetry.get("extras", {}).items() for name in names
    }
    for where, (group, packages) in tables.items():
        for name, entries in packages.items():
            for entry in entries if isinstance(entries, list) else [entries]:
                fields: Table = {"version": entry} if isinstance(entry, str) else entry
                line = _poetry_line(name, fields, file, numbers.of(name, f"tool.poetry.{where}"))
                if group or fields.get("optional"):
                    line = replace(line, role=Role.OPTIONAL, group=group or extra_of.get(line.name, name))
                contents.constraints.append(replace(line, index=urls.get(fields.get("source"), "")))


def _poetry_line(name: str, fields: Table, file: Path, number: int) -> Constraint:
    """Return the Constraint for one Poetry dependency."""
    # poetry-core converts Poetry's version notation, such as ^1.2, to pip's.
    from poetry.core.constraints.version import Version, parse_constraint
    from poetry.core.factory import Factory

    version = fields.get("version", "*")
    conditions = {key: fields[key] for key in ("python", "platform", "markers", "extras") if key in fields}
    try:
        allowed = parse_constraint(version)
        dependency = Factory.create_dependency(name, {"version": version, **conditions})
    except ValueError as error:
        return unreadable(f'{name} = "{version}"', file, number, str(error).partition("\n")[0])
    if name == PYTHON:
        # Python ranges are often joined by ||, which pip's syntax lacks. Exclude the other versions instead.
        minors = [f"3.{minor}" for minor in range(30)]
        refused = [
            minor
            for minor in minors
            if not any(allowed.allows(Version.parse(f"{minor}.{micro}")) for micro in (0, 29))
        ]
        has_gaps = "|" in version
        specifier = SpecifierSet(",".join(f"!={minor}.*" for minor in refused)) if has_gaps else None
        line = pip_line(PYTHON if has_gaps else dependency.to_pep_508(), file, number)
        return replace(
            line, specifier=specifier or line.specifier, role=Role.CONSTRAINT, text=f'python = "{version}"'
        )
    if "||" in str(allowed):
        return unreadable(
            f'{name} = "{version}"',
            file,
            number,
            "pip cannot express alternative version ranges; run `poetry lock`",
        )
    return replace(pip_line(dependency.to_pep_508(), file, number), source=_source_in(fields, file))
