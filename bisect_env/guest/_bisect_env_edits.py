"""Gives some installed modules another source, in this process only. No file changes, so it works on any backend."""

import importlib.machinery
import json
import os
import sys

FILE = "edits.json"
"""In the run's folder: the new text, by each file's path below site-packages."""
TEXTS = {}


def install(folder):
    # type: (str) -> None
    with open(os.path.join(folder, FILE), encoding="utf-8") as stream:
        TEXTS.update(json.load(stream))
    loader = importlib.machinery.SourceFileLoader
    usual = loader.get_code

    def get_code(self, name):
        # type: (object, str) -> object
        text = text_of(self.path)
        if text is None:
            return usual(self, name)
        import linecache

        # Compilers such as TorchScript read a function's source from here. An entry with no time is never refreshed.
        linecache.cache[self.path] = len(text), None, [line + "\n" for line in text.split("\n")], self.path
        return self.source_to_code(text.encode("utf-8"), self.path)

    loader.get_code = get_code


def text_of(path):
    # type: (str) -> str
    for name, text in TEXTS.items():
        if path.endswith("/" + name) and path[: -len(name) - 1] in sys.path:
            return text
    return None
