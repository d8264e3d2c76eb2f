"""What a wheel and a source distribution say about themselves."""

import re
import tomllib
from pathlib import Path


class Project:
    """Reads the checkout that is the working directory."""

    def __init__(self) -> None:
        project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
        [version] = re.findall(
            r'HEDDLE_VERSION "(.+)"', Path("bindings/c/heddle.h").read_text("utf-8")
        )
        fields = [
            ("Metadata-Version", "2.2"),
            ("Name", project["name"]),
            ("Version", version),
            ("Summary", project["description"]),
            ("Requires-Python", project["requires-python"]),
            *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
            *(("Classifier", classifier) for classifier in project["classifiers"]),
        ]
        groups = {"console_scripts": project["scripts"], **project["entry-points"]}

        self.stem = f"{project['name']}-{version}"
        self.core_metadata = "".join(f"{name}: {value}\n" for name, value in fields)
        self.entry_points = "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
            for group, entries in groups.items()
        )
