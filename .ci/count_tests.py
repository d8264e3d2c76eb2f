"""Prints how many test cases passed, failed and were skipped, by a JUnit report or Bazel's log."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def reports(event_log: Path) -> Iterator[Path]:
    """Yields the path of each test program's XML report. Bazel writes one for a crash too."""
    for line in event_log.read_text().splitlines():
        for output in json.loads(line).get("testResult", {}).get("testActionOutput", []):
            if output["name"] == "test.xml":
                yield Path(unquote(urlparse(output["uri"]).path))


def main() -> None:
    passed = failed = skipped = 0
    path = Path(sys.argv[1])
    for report in [path] if path.suffix == ".xml" else reports(path):
        for case in ElementTree.parse(report).iter("testcase"):
            if case.find("failure") is not None or case.find("error") is not None:
                failed += 1
            elif case.find("skipped") is not None or case.get("status") == "notrun":
                skipped += 1
            else:
                passed += 1
    print(passed, failed, skipped)


if __name__ == "__main__":
    main()
