"""Lets pip and other installers build Heddle (PEP 517). They call this at the checkout's root."""

import io
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from bindings.python.metadata import Project


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    # Batch mode leaves no server, and an output base of its own disturbs none. The disk cache still
    # supplies whatever any checkout has built.
    with tempfile.TemporaryDirectory(prefix="heddle-") as scratch:
        startup = ["--batch", f"--output_base={scratch}/output"]
        build = ["build", f"--symlink_prefix={scratch}/", "//bindings/python:wheel"]
        subprocess.run(["./bazelw", *startup, *build], check=True)
        [wheel] = Path(scratch, "bin/bindings/python/wheel").iterdir()
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    project = Project()
    name = f"{project.stem}.tar.gz"
    tracked = subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")[:-1]
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        for path in tracked:
            archive.add(path, f"{project.stem}/{path}")
        metadata = project.core_metadata.encode()
        entry = tarfile.TarInfo(f"{project.stem}/PKG-INFO")
        entry.size = len(metadata)
        archive.addfile(entry, io.BytesIO(metadata))
    return name
