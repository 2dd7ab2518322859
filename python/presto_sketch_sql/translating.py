"""`presto-sketch-sql translate`."""

import sys
from collections import defaultdict
from pathlib import Path

from . import files
from .files import File
from .refusal import Refusal
from .syntax.tokens import tokens
from .translator import Translator

PLACES_SHOWN = 3


def to_output(paths: list[Path], translator: Translator) -> int:
    """Prints nothing unless every statement is translated."""
    inputs = [files.read(*it) for it in files.find(paths)] if paths else [files.read(None, Path("<stdin>"))]
    texts, errors = [], []
    for statement in (it for file in inputs for it in file.statements):
        try:
            texts.append(f"{files.commented(statement.place)}\n" * (len(inputs) > 1) + translator(statement).sql)
        except Refusal as refusal:
            errors.append(statement.pointing(refusal))
    if errors or not texts:
        raise ValueError("\nerror: ".join(errors) or "there is no query")
    print(";\n\n".join(texts) + ";")
    return 0


def to_folder(paths: list[Path], translator: Translator, folder: Path) -> int:
    found = [it for it in files.find(paths) if not any(path.is_dir() and _is_in(it[0], folder, path) for path in paths)]
    _check_places(found, folder)
    refused: dict[str, list[str]] = defaultdict(list)
    count = 0
    for path, relative in found:
        try:
            file = files.read(path, relative)
        except (OSError, ValueError) as error:
            print(f"error: {error}", file=sys.stderr)
            refused["a file that cannot be read"].append(str(relative))
            (folder / relative).unlink(missing_ok=True)
            count += 1
            continue
        count += len(file.statements)
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (folder / relative).write_text(_translated(file, translator, refused), encoding="utf-8")
    missing = sum(map(len, refused.values()))
    print(
        f"Translated {count - missing} of {count} statements, into {folder}."
        + " These stopped the rest:" * bool(missing)
    )
    for subject, places in sorted(refused.items(), key=lambda it: (-len(it[1]), it[0])):
        print(f"{len(places):6}  {subject}: {', '.join(places[:PLACES_SHOWN])}{', …' * (len(places) > PLACES_SHOWN)}")
    return int(bool(missing))


def _is_in(path: Path, folder: Path, searched: Path) -> bool:
    """Whether it is an earlier run's output, in a folder below the one that is searched."""
    return searched.resolve() in folder.resolve().parents and folder.resolve() in path.resolve().parents


def _check_places(found: list[tuple[Path, Path]], folder: Path) -> None:
    if not found:
        raise ValueError("there is no .sql file")
    inputs = {path.resolve() for path, _ in found}
    written: dict[Path, Path] = {}
    for path, relative in found:
        if (folder / relative).resolve() in inputs:
            raise ValueError(f"--out would overwrite {folder / relative}; give another folder")
        if written.setdefault(relative, path) != path:
            raise ValueError(f"{written[relative]} and {path} would both become {relative}; name the folder above them")


def _end_of_own_comments(text: str, end: int, limit: int) -> int:
    """A statement's own are those before its semicolon, and those on its last line."""
    after = list(tokens(text, end, limit))
    end = next((it.end for it in after if it.text == ";"), end)
    return max([end, *(it.end for it in after if "\n" not in text[end : it.start])])


def _translated(file: File, translator: Translator, refused: dict[str, list[str]]) -> str:
    """A statement's comments go above it. One that is refused stays, as a comment."""
    parts, done = [], 0
    statements = file.statements
    for statement, following in zip(statements, [*(it.start for it in statements[1:]), len(file.text)], strict=False):
        end = _end_of_own_comments(file.text, statement.end, following)
        lines = files.comments(file.text[done : statement.start])
        try:
            lines += [*files.comments(file.text[statement.start : end]), translator(statement).sql + ";"]
        except Refusal as refusal:
            print(f"error: {statement.pointing(refusal)}", file=sys.stderr)
            refused[refusal.subject.lower()].append(statement.place)
            lines += files.comments(file.text[statement.end : end])
            lines += [files.commented(f"REFUSED: {refusal}\n{statement.sql};")]
        parts.append("\n".join(lines))
        done = end
    return "\n\n".join(filter(None, [*parts, "\n".join(files.comments(file.text[done:]))])) + "\n"
