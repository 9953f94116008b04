"""Runs a command as on a kernel that lacks some calls. usage: older_kernel.py CALL,CALL COMMAND..."""

import ctypes
import errno
import os
import platform
import struct
import sys

NUMBERS = {"landlock": 444, "unshare": {"x86_64": 272, "aarch64": 97}[platform.machine()]}
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN, FAIL, ALLOW = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
NO_NEW_PRIVILEGES, SET_SECCOMP, FILTER = 38, 22, 2

steps = [(LOAD_NUMBER, 0, 0, 0)]
for name in filter(None, sys.argv[1].split(",")):
    steps += [(JUMP_IF_EQUAL, 0, 1, NUMBERS[name]), (RETURN, 0, 0, FAIL | errno.ENOSYS)]
steps.append((RETURN, 0, 0, ALLOW))
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc = ctypes.CDLL(None)
assert libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) == 0
assert libc.prctl(SET_SECCOMP, FILTER, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0) == 0
os.execv(sys.argv[2], sys.argv[2:])
