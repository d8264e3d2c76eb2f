"""The saved results of the benchmark, and the Markdown that is made of them."""

import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks import report
from benchmarks.parts import Part, Record


class Results:
    """A JSON file, with a machine's description and each part's records for each model."""

    def __init__(self, file: Path):
        self._file = file
        self._data = json.loads(file.read_text()) if file.exists() else {"parts": {}}
        if not isinstance(self._data, dict) or "parts" not in self._data:
            raise ValueError("it is not a file that this command wrote")

    @property
    def machine(self) -> Record | None:
        return dict(self._data["machine"]) if "machine" in self._data else None

    def set_machine(self, machine: Record) -> None:
        self._data["machine"] = machine

    def replace(self, part: Part, model: str, records: list[Record]) -> None:
        """Saves at once, so that an interrupted run keeps what it has measured."""
        self._data["parts"].setdefault(part.name, {})[model] = records
        draft = self._file.with_name(f".{self._file.name}.partial")
        draft.write_text(json.dumps(self._data, indent=1) + "\n")
        draft.replace(self._file)

    def records(self, part: Part) -> list[Record]:
        saved = self._data["parts"].get(part.name, {})
        return [r | {"model": model} for model in part.models for r in saved.get(model, [])]

    def sections(self, parts: Sequence[Part]) -> dict[str, str]:
        """The machine, the targets and the table of each part that has run, by name."""
        rows, tables = [], {}
        for part in parts:
            if not (records := self.records(part)):
                continue
            tables[part.name] = part.table(records)
            complete = {record["model"] for record in records} == set(part.models)
            for verdict in part.verdicts(records):
                result = ("met" if verdict.met else "**missed**") if complete else "incomplete"
                rows.append([verdict.work, verdict.target, verdict.measured, result])
        return {
            "machine": report.describe_machine(self._data["machine"]),
            "targets": report.table(["Work", "Target", "Measured", "Result"], rows, text_columns=4),
            "summary": report.table(
                ["Work", "Measured"], [row[::2] for row in rows], text_columns=2
            ),
            **tables,
        }
