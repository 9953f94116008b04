"""Records the calls into some packages, a line of JSON at a time, so that a crash loses nothing.

Each line is a list that starts with its kind and the process's id. A function is its file and first line,
and a site is the file and line from which it was called.

source  file, its text (zlib, base64)       for each module that is loaded
ran     file, line, while importing?        the first time
call    file, line, site, layer, arguments  of the main thread, after imports, up to a limit
back    result                              ends the latest call that is still open
"""

import base64
import collections
import dis
import glob
import inspect
import json
import os
import re
import sys
import threading
import zlib

import _bisect_env_edits as edits
import _bisect_env_values as values

MOST_CALLS, MOST_OF_ONE_FUNCTION, MOST_BYTES = 20000, 100, 64 << 20
RESUMED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | 0x200  # the last is an asynchronous generator
RETURNS = frozenset(number for name, number in dis.opmap.items() if "RETURN_" in name)
LAYERS = frozenset(["Layer", "Module"])


def files_of(packages):
    # type: (list) -> dict
    """The path below site-packages of each of their modules, by its whole path. The first installed copy counts."""
    found, wanted = {}, set(packages)
    for site in filter(os.path.isabs, sys.path):
        for record in glob.glob(os.path.join(glob.escape(site), "*.dist-info", "RECORD")):
            name = re.sub(r"[_.]+", "-", os.path.basename(os.path.dirname(record)).split("-")[0]).lower()
            if name in wanted:
                wanted.remove(name)
                with open(record, encoding="utf-8", errors="replace") as stream:
                    paths = [line.split(",")[0] for line in stream]
                found.update((os.path.join(site, path), path) for path in paths if path.endswith(".py"))
    return found


def layer_of(owner):
    # type: (object) -> str
    """Keras, torch and Flax all name their base class so. Only the instance's own fields are read."""
    kind = type(owner)
    if not any(base.__name__ in LAYERS for base in kind.__mro__):
        return ""
    fields = getattr(owner, "__dict__", {})
    name = fields.get("name") or fields.get("_name")
    return "%s %r" % (kind.__name__, name) if type(name) is str else kind.__name__


class Tracer:
    def __init__(self, folder, packages):
        # type: (str, list) -> None
        self.files = files_of(packages)
        self.work = os.path.join(folder, "work", "")
        self.out = os.open(os.path.join(folder, "out", "trace"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        self.seen = set()
        self.calls = collections.Counter()
        self.calls_left, self.bytes_left = MOST_CALLS, MOST_BYTES
        self.importing = 0

    def write(self, kind, *fields):
        # type: (str, *object) -> None
        line = (json.dumps((kind, os.getpid()) + fields) + "\n").encode()
        self.bytes_left -= len(line)
        if self.bytes_left >= 0:
            os.write(self.out, line)

    def in_another_thread(self, frame, event, argument):
        # type: (object, str, object) -> None
        """Its calls come in no fixed order, so only the fact that a function ran is kept."""
        name = self.files.get(frame.f_code.co_filename)
        if name:
            self.note(name, frame.f_code)

    def note(self, name, code):
        # type: (str, object) -> None
        key = name, 0 if code.co_name == "<module>" else code.co_firstlineno, bool(self.importing)
        if key in self.seen:
            return
        self.seen.add(key)
        if key[1]:
            self.write("ran", *key)
            return
        with open(code.co_filename, "rb") as stream:
            edited = edits.text_of(code.co_filename)
            source = stream.read() if edited is None else edited.encode("utf-8")
        self.write("source", name, base64.b64encode(zlib.compress(source, 1)).decode())

    def on_call(self, frame, event, argument):
        # type: (object, str, object) -> object
        code = frame.f_code
        name = self.files.get(code.co_filename)
        if name:
            self.note(name, code)
        if code.co_name == "<module>":
            if code.co_filename.startswith(self.work) or frame.f_globals.get("__name__") == "__main__":
                return None
            self.importing += 1
            return self.follow(frame, self.on_import)
        if not name or self.importing or not self.calls_left or code.co_flags & RESUMED or code.co_name[0] == "<":
            return None
        key = name, code.co_firstlineno
        self.calls[key] += 1
        if self.calls[key] > MOST_OF_ONE_FUNCTION or not (code.co_flags & inspect.CO_OPTIMIZED and frame.f_back):
            return None
        self.calls_left -= 1
        given, found = frame.f_locals, collections.OrderedDict()
        for each in code.co_varnames:
            if each in given and each != "self":
                values.summed_up(each, given[each], found)
        site = self.files.get(frame.f_back.f_code.co_filename, ""), frame.f_back.f_lineno or 0
        self.write("call", name, code.co_firstlineno, site, layer_of(given.get("self")), found)
        return self.follow(frame, self.on_return)

    def follow(self, frame, function):
        # type: (object, object) -> object
        if hasattr(frame, "f_trace_lines"):
            frame.f_trace_lines = False
        return function

    def on_import(self, frame, event, argument):
        # type: (object, str, object) -> object
        self.importing -= event == "return"
        return self.on_import

    def on_return(self, frame, event, argument):
        # type: (object, str, object) -> object
        if event == "return":
            found = collections.OrderedDict()
            values.summed_up("result", argument, found)
            if argument is None and frame.f_code.co_code[frame.f_lasti] not in RETURNS:
                found["result"] = "an exception"
            self.write("back", found)
        return self.on_return


def install(folder, packages):
    # type: (str, list) -> None
    tracer = Tracer(folder, packages)
    threading.settrace(tracer.in_another_thread)
    sys.settrace(tracer.on_call)
