"""Shows that snippets.py fails where it should."""

import contextlib
import tempfile
import unittest
from pathlib import Path

from snippets import Failure, run_page


def page(*blocks):
    return "".join(f"Prose.\n\n```{info}\n{text}\n```\n" for info, text in blocks)


class SnippetsTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        Path("source.cc").write_text("int a;\n  int b;\nint c;\n")

    def test_blocks_build_on_one_another(self):
        blocks = [
            ("text file=a/b.txt", "one two three"),
            ("python", "from pathlib import Path; words = Path('a/b.txt').read_text().split()"),
            ("python", "Path('c.txt').write_text(words[2])"),
            ("console", "$ cat c.txt \\\n  a/b.txt\nthreeone ... three"),
            ("cpp from=source.cc", "int a;\n...\nint c;"),
            ("sh needs=gpu", "false"),
        ]
        outcomes = [outcome for _, outcome in run_page(page(*blocks), [])]
        self.assertEqual(len(outcomes), len(blocks))
        self.assertEqual(outcomes[-1], "NOT RUN, needs gpu")

    def test_failures(self):
        for block in [
            ("", "true"),
            ("cpp", "int a;"),
            ("sh neds=gpu", "true"),
            ("sh needs=luck", "true"),
            ("sh", "false\ntrue"),
            ("sh needs=time", "false"),
            ("sh needs=gpu", "if"),
            ("console", "$ echo a\nb"),
            ("console", "echo a"),
            ("c file=unused.c", "int a;"),
            ("cpp from=source.cc", "int a;\nint c;"),
        ]:
            with self.subTest(block), self.assertRaises(Failure):
                list(run_page(page(block), ["time"]))


if __name__ == "__main__":
    unittest.main()
