"""Runs the fenced blocks of a Markdown page in the current folder. See CONTRIBUTING.md."""

import argparse
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

FENCE = re.compile(r"^ *(```+|~~~+)(.*)\n((?:.*\n)*?) *\1 *$", re.MULTILINE)
NEEDS = ("gpu", "network", "time")
PROGRAMS = ("sh", "console", "python")


class Failure(Exception):
    pass


@dataclass
class Block:
    line: int
    language: str
    options: dict[str, str]
    text: str

    @property
    def is_program(self) -> bool:
        return self.language in PROGRAMS and self.options.keys() <= {"needs"}


def parse(page: str) -> Iterator[Block]:
    for match in FENCE.finditer(page):
        language, *words = match[2].split() or [""]
        options = {key: value for key, _, value in (word.partition("=") for word in words)}
        yield Block(
            page.count("\n", 0, match.start()) + 1, language, options, textwrap.dedent(match[3])
        )


def matches(pattern: str, text: str) -> bool:
    """Whether `text` is `pattern`, in which "..." stands for anything."""
    return (
        re.fullmatch(".*".join(map(re.escape, pattern.split("..."))), text, re.DOTALL) is not None
    )


def bash(script: str, *flags: str) -> str:
    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", *flags, "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if result.returncode != 0:
        raise Failure(f"exit status {result.returncode} from\n{script}\n{result.stdout}")
    return result.stdout


def commands(session: str) -> Iterator[tuple[str, str]]:
    """Yields each command of a console block, with the output that is shown for it."""
    before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", session, flags=re.MULTILINE)
    if before:
        raise Failure('a console block starts with "$ "')
    yield from zip(parts[::2], parts[1::2], strict=True)


def check_excerpt(excerpt: str, source: Path) -> None:
    def lines(text: str) -> str:
        return "\n".join(line.strip() for line in text.splitlines() if line.strip())

    if not matches(f"...{lines(excerpt)}...".replace("\n...\n", "..."), lines(source.read_text())):
        raise Failure(f"these lines are not in {source}")


def check_syntax(block: Block) -> None:
    if block.language == "python":
        compile(block.text, "<snippet>", "exec")
    elif block.language == "console":
        for command, _ in commands(block.text):
            bash(command, "-n")
    else:
        bash(block.text, "-n")


def run_program(block: Block, namespace: dict[str, object]) -> None:
    if block.language == "python":
        # The padding makes a traceback give lines of the page.
        exec(compile("\n" * block.line + block.text, "<snippet>", "exec"), namespace)
    elif block.language == "console":
        for command, shown in commands(block.text):
            output = bash(command).strip()
            if shown.strip() and not matches(shown.strip(), output):
                raise Failure(f"{command}\nprinted\n{output}")
    else:
        bash(block.text)


def run_page(page: str, allowed: Collection[str]) -> Iterator[tuple[Block, str]]:
    """Yields each block with what became of it. The first that fails raises an exception."""
    blocks = list(parse(page))
    namespace: dict[str, object] = {"__name__": "__main__"}
    for index, block in enumerate(blocks):
        try:
            yield block, run_block(block, blocks[index + 1 :], allowed, namespace)
        except Exception as error:
            error.add_note(f"in the block on line {block.line}")
            raise


def run_block(
    block: Block, later: list[Block], allowed: Collection[str], namespace: dict[str, object]
) -> str:
    if block.is_program:
        need = block.options.get("needs")
        if need not in (None, *NEEDS):
            raise Failure(f"needs={need} is none of {NEEDS}")
        if need and need not in allowed:
            check_syntax(block)
            return f"NOT RUN, needs {need}"
        run_program(block, namespace)
        return "ran"
    if block.options.keys() == {"file"}:
        if not any(other.is_program for other in later):
            raise Failure("no later block can use this file")
        path = Path(block.options["file"])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block.text)
        return f"wrote {path}"
    if block.options.keys() == {"from"}:
        check_excerpt(block.text, Path(block.options["from"]))
        return f"is in {block.options['from']}"
    if block.language == "hir" and not block.options:
        with tempfile.NamedTemporaryFile("w", suffix=".hir") as file:
            file.write(block.text)
            file.flush()
            bash(f"heddle opt {file.name}")
        return "parsed"
    if block.language == "text" and not block.options:
        return "is text"
    raise Failure("nothing covers this block: see CONTRIBUTING.md for the ways to mark it")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--with", dest="allowed", action="append", default=[], choices=NEEDS)
    arguments = parser.parse_args()
    sys.path[0] = ""  # As in an interactive session.
    for block, outcome in run_page(arguments.page.read_text(), arguments.allowed):
        print(f"{arguments.page}:{block.line}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
