"""Records what the probe's own code prints, logs or leaves as a bare expression, with the objects behind the text.

The output itself is never changed. Each record is a line of JSON in out/said, written at once so that it survives a
crash: [kind, source line, line number, text, spelling, arrays]. The spelling is null where the text says it all, and
the arrays lie in out/objects. compare/text.py finds the text in the output and reads the spelling in its place.

Only the process that runs the script records, as the order among several would change from run to run.
"""

import _thread
import builtins
import collections
import functools
import json
import linecache
import os
import sys

import _bisect_env_hooks as hooks
from _bisect_env_spell import Speller

LIMITS = {"said": 64 << 20, "objects": 1 << 30}
"""Past these, the text has to do."""
LONGEST_SOURCE = 120
SIMPLE = (str, int, float)
"""These lose nothing by being formatted."""
MOST_PLAIN_LINES = 1000
"""A script's stdout is compared whoever wrote it. So past this, a print of nothing but text is not recorded."""


class Recorder:
    def __init__(self, work, out, is_a_script):
        # type: (str, str, bool) -> None
        self.plain_lines_left = MOST_PLAIN_LINES if is_a_script else float("inf")
        self.work, self.out, self.pid = work + os.sep, out, os.getpid()
        self.lock = _thread.RLock()
        self.room = dict(LIMITS)
        self.formatted = collections.deque(maxlen=64)
        """The objects that have gone into the text that is about to be printed."""
        self.position = 0, 0

    def is_own(self, path):
        # type: (str) -> bool
        is_inside = path.startswith(self.work) or not (os.path.isabs(path) or path.startswith("<"))
        return is_inside and self.room["said"] > 0 and os.getpid() == self.pid

    def can_skip(self, values):
        # type: (tuple) -> bool
        if self.formatted or not all(type(each) in (str, int) for each in values):
            return False
        self.plain_lines_left -= 1
        return self.plain_lines_left < 0

    def append(self, name, data):
        # type: (str, bytes) -> int
        """Returns the offset. The file is not kept open, since a probe may close and reuse descriptors."""
        if name == "objects" and len(data) > self.room[name]:
            raise MemoryError
        self.room[name] -= len(data)
        descriptor = os.open(os.path.join(self.out, name), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        try:
            written = os.write(descriptor, data)
            return os.lseek(descriptor, 0, os.SEEK_CUR) - written
        finally:
            os.close(descriptor)

    def record(self, kind, place, pieces, only_data=False):
        # type: (str, tuple, list, bool) -> None
        """`place` is a file and a line, and `pieces` are pairs of an object and its text."""
        speller, text = Speller(functools.partial(self.append, "objects")), "".join(text for _, text in pieces)
        spelt = "".join(self.spelt(speller, *piece) for piece in pieces)
        self.formatted.clear()
        if not (only_data and speller.met_no_data):
            source = linecache.getline(*place).strip()[:LONGEST_SOURCE]
            entry = [kind, source, place[1], text, None if spelt == text else spelt, speller.arrays]
            self.append("said", (json.dumps(entry, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace"))

    def spelt(self, speller, value, text):
        # type: (Speller, object, str) -> str
        try:
            return self.with_objects(speller, text) if isinstance(value, str) else speller.top(value, text)
        except Exception:  # such as a tensor that is being traced, and has no values
            speller.met_no_data = True
            return text

    def with_objects(self, speller, text):
        # type: (Speller, str) -> str
        done = ""
        for value in list(self.formatted) if text.strip() else ():
            for form in (str, repr):
                before, found, after = text.partition(form(value) or "\0")
                if found:
                    done, text = done + before + speller.top(value, found), after
                    break
        return done + text

    def seen(self, value, _=None):
        # type: (object, None) -> object
        """The text may never be printed, so only one statement's objects are kept alive."""
        if isinstance(value, SIMPLE):
            return value
        frame = sys._getframe(1)
        if id(frame) != self.position[0] or frame.f_lasti <= self.position[1]:
            self.formatted.clear()
        self.position = id(frame), frame.f_lasti
        self.remember(value)
        return value

    def remember(self, value):
        # type: (object) -> None
        if not isinstance(value, SIMPLE):
            self.formatted.append(value)

    def wrote(self, text, stream):
        # type: (str, str) -> str
        frame = sys._getframe(1)
        if isinstance(text, str) and self.is_own(frame.f_code.co_filename):
            hooks.harmless(self.record)(stream, place_of(frame), [(text, text)])
        return text

    def shown(self, value, line):
        # type: (object, int) -> object
        """Only data counts: the text of a model or a plot that a call happens to return changes with every release."""
        path = sys._getframe(1).f_code.co_filename
        if value is not None and self.is_own(path):
            hooks.harmless(self.record)("script", (path, line), [([value] if type(value) is str else value, "")], True)
        return value


def place_of(frame):
    # type: (object) -> tuple
    return frame.f_code.co_filename, frame.f_lineno


def stream_of(file):
    # type: (object) -> str
    if file is None or file is sys.stdout or file is sys.__stdout__:
        return "stdout"
    return "stderr" if file is sys.stderr or file is sys.__stderr__ else None


def install(work, out, is_a_script):
    # type: (str, str, bool) -> None
    recorder = Recorder(work, out, is_a_script)
    watch_print(recorder)
    hooks.after_import(
        {"logging": functools.partial(watch_logging, recorder), "pprint": functools.partial(watch_pprint, recorder)}
    )


def watch_print(recorder):
    # type: (Recorder) -> None
    real = builtins.print

    @functools.wraps(real)
    def print(*values, **options):
        frame, stream = sys._getframe().f_back, stream_of(options.get("file"))
        is_own = frame and stream and recorder.is_own(frame.f_code.co_filename)
        if not is_own or (stream == "stdout" and recorder.can_skip(values)):
            return real(*values, **options)
        texts, pieces = list(map(str, values)), []
        gap, end = (usual if options.get(key) is None else options[key] for key, usual in (("sep", " "), ("end", "\n")))
        for piece in zip(values, texts):
            pieces += [piece, (gap, gap)]
        with recorder.lock:
            real(*texts, **options)
            hooks.harmless(recorder.record)(stream, place_of(frame), pieces[:-1] + [(end, end)])
        return None

    for name in ("seen", "wrote", "shown"):
        setattr(print, "_bisect_env_" + name, getattr(recorder, name))
    builtins.print = print


def watch_logging(recorder, logging):
    # type: (Recorder, object) -> None
    real = logging.Logger.callHandlers

    def note(record):
        if recorder.is_own(record.pathname):
            for each in record.args if isinstance(record.args, tuple) else [record.args]:
                recorder.remember(each)
            recorder.record("log", (record.pathname, record.lineno), [(record.msg, record.getMessage())])

    def callHandlers(logger, record):
        real(logger, record)
        hooks.harmless(note)(record)

    logging.Logger.callHandlers = callHandlers


def watch_pprint(recorder, pprint):
    # type: (Recorder, object) -> None
    real = pprint.PrettyPrinter.pprint

    def watched(printer, value):
        real(printer, value)
        frame, stream = sys._getframe(1), stream_of(printer._stream)
        while frame.f_back and frame.f_globals is vars(pprint):
            frame = frame.f_back
        if stream and recorder.is_own(frame.f_code.co_filename):
            hooks.harmless(recorder.record)(stream, place_of(frame), [(value, printer.pformat(value)), ("\n", "\n")])

    pprint.PrettyPrinter.pprint = watched
