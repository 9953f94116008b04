"""Notes which of the probe's files a run opens. The kernel is asked, so compiled code and other programs count too."""

import os
import struct

OPENED, MOVED_AWAY, OVERFLOW, NON_BLOCKING = 0x20, 0x40, 0x4000, 0x800
EVENT = struct.Struct("iIII")


class Opened:
    def __init__(self, work):
        # type: (str) -> None
        self.folders, self.names, self.descriptor = {}, set(), None
        self.is_whole = False
        listing = [(folder, names) for folder, _, names in os.walk(work) if names]
        if sum(len(names) for _, names in listing) > 1:  # to give up a watch takes the kernel some milliseconds
            try:
                self.watch(work, [folder for folder, _ in listing])
            except (ImportError, OSError):  # no ctypes, or the user has too many watches
                self.is_whole = False

    def watch(self, work, folders):
        # type: (str, list) -> None
        from _bisect_env_mounts import call

        self.descriptor = call("inotify_init1", os.O_CLOEXEC | NON_BLOCKING)
        for folder in folders:
            number = call("inotify_add_watch", self.descriptor, os.fsencode(folder), OPENED | MOVED_AWAY)
            self.folders[number] = os.fsencode(os.path.join(folder, "")[len(work) + 1 :])
        self.is_whole = True

    def read(self):
        # type: () -> None
        """The kernel's queue is short, so this is called while the probe runs too."""
        while self.is_whole:
            try:
                events, at = os.read(self.descriptor, 1 << 16), 0
            except BlockingIOError:
                return
            while at < len(events):
                number, mask, _, length = EVENT.unpack_from(events, at)
                at += EVENT.size + length
                self.is_whole &= not mask & OVERFLOW
                self.names.add(self.folders.get(number, b"") + events[at - length : at].rstrip(b"\0"))

    def save(self, stream):
        # type: (object) -> None
        """An empty file says that it is not known."""
        self.read()
        if self.is_whole:
            stream.write(b"".join(name + b"\0" for name in sorted(self.names)))
