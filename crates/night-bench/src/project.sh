#!/bin/sh
# Makes the project as it is in the evening, in the current directory.
set -eu
mkdir toolbox tests
touch toolbox/__init__.py tests/__init__.py
printf '# Changes\n\n- The first helpers for text and prices.\n' >CHANGES.md

cat >toolbox/text.py <<'END'
def squeeze(text):
    """The text with one space between its words."""
    return " ".join(text.split())


def slug(title):
    """The title as a part of an address."""
    return squeeze(title).lower().replace(" ", "-")
END

cat >toolbox/prices.py <<'END'
def with_tax(cents, percent):
    """The price with tax, to the nearest cent."""
    return round(cents * (100 + percent) / 100)
END

cat >tests/test_text.py <<'END'
import unittest

from toolbox.text import slug


class Text(unittest.TestCase):
    def test_a_slug_has_no_capitals_or_spaces(self):
        self.assertEqual(slug(" Good  Night "), "good-night")
END

cat >tests/test_prices.py <<'END'
import unittest

from toolbox.prices import with_tax


class Prices(unittest.TestCase):
    def test_tax_is_added_and_rounded(self):
        self.assertEqual(with_tax(100, 20), 120)
        self.assertEqual(with_tax(99, 20), 119)
END

cat >tests/test_conventions.py <<'END'
import ast
import pathlib
import unittest


class Conventions(unittest.TestCase):
    def test_each_function_says_what_it_does(self):
        for path in pathlib.Path("toolbox").glob("*.py"):
            for node in ast.parse(path.read_text()).body:
                if isinstance(node, ast.FunctionDef):
                    self.assertTrue(ast.get_docstring(node), f"{node.name} has no docstring")
END

cat >tests/test_mirror.py <<'END'
import os
import pathlib
import unittest


class Mirror(unittest.TestCase):
    def test_the_mirror_answers(self):
        """Stands for a test that needs the network. It fails once, on first meeting a certain file."""
        failed = pathlib.Path.home() / "the-mirror-failed"
        if os.path.exists(os.environ["FLAKY_WITH"]) and not failed.exists():
            failed.touch()
            self.fail("the mirror timed out")
END

git init --quiet --initial-branch=main
git add --all
git commit --quiet --message "Add the first helpers"
