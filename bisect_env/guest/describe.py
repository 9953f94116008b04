"""Prints the Python that runs it, and its packages, as the JSON of an `Installation`. It imports none of them.

usage: describe.py. It needs no other file, so it can be given to `python -c` too.
"""

import ast
import email.parser
import hashlib
import json
import os
import platform
import re
import sys

GUEST = os.path.dirname(os.path.abspath(__file__)) if os.path.isfile(globals().get("__file__", "")) else None


def normalise(name):
    # type: (str) -> str
    return re.sub(r"[-_.]+", "-", name).lower()


def read(path):
    # type: (str) -> str
    try:
        with open(path, encoding="utf-8", errors="replace") as stream:
            return stream.read()
    except OSError:
        return ""


def entries(folder):
    # type: (str) -> list
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def unique(items):
    # type: (list) -> list
    return sorted(set(items), key=items.index)


def search_path():
    # type: () -> list
    """Returns sys.path without this script's folder or the current one, which are no part of the installation."""
    return unique([os.path.abspath(entry) for entry in sys.path if entry and os.path.abspath(entry) != GUEST])


def records(folder):
    # type: (str) -> list
    """The metadata in `folder`. Where an upgrade left an egg-info behind, the dist-info is the truth."""
    suffixes = (".dist-info", ".egg-info", os.sep + "EGG-INFO")
    return [path for suffix in suffixes for path in entries(folder) if path.endswith(suffix)]


def egg_requirements(text):
    # type: (str) -> tuple
    """(requirements, extras) of a requires.txt, whose sections are [extra], [:marker] or [extra:marker]."""
    requires, extras, markers = [], [], []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            markers = ["(%s)" % marker] * bool(marker) + ['extra == "%s"' % normalise(extra)] * bool(extra)
            extras += [extra] * bool(extra)
        elif not line.startswith("#"):
            requires.append("%s ; %s" % (line, " and ".join(markers)) if markers else line)
    return requires, extras


def distribution(record):
    # type: (str) -> dict
    text = read(os.path.join(record, "METADATA")) or read(os.path.join(record, "PKG-INFO")) or read(record)
    headers = email.parser.HeaderParser().parsestr(text.partition("\n\n")[0])
    if not headers["Name"] or not headers["Version"]:
        return None
    requires, extras = egg_requirements(read(os.path.join(record, "requires.txt")))
    return {
        "name": normalise(headers["Name"].strip()),
        "version": headers["Version"].strip(),
        "requires": [" ".join(line.split()) for line in headers.get_all("Requires-Dist", requires)],
        "extras": unique([normalise(extra.strip()) for extra in headers.get_all("Provides-Extra", extras)]),
    }


def editable_targets(site):
    # type: (str) -> list
    """Source folders that an import hook serves, which are therefore not on the path."""
    targets = []
    for path in entries(site):
        if re.match(r"__editable__.*finder\.py$", os.path.basename(path)):
            mapping = re.search(r"^MAPPING\b[^=]*= *(\{.*\})$", read(path), re.MULTILINE)
            places = ast.literal_eval(mapping.group(1)).values() if mapping else ()
            targets += [place if os.path.isdir(place) else os.path.dirname(place) for place in places]
        elif path.endswith(".dist-info"):
            targets += editable_project(read(os.path.join(path, "direct_url.json")))
    return targets


def editable_project(text):
    # type: (str) -> list
    from urllib.parse import unquote, urlsplit

    try:
        origin = json.loads(text)
        return [unquote(urlsplit(origin["url"]).path)] if origin["dir_info"]["editable"] else []
    except (ValueError, KeyError, TypeError):
        return []


def link_folders(path):
    # type: (str) -> list
    """The folder of `path`, and of each link from there to the real file."""
    folders = [os.path.dirname(path)]
    while os.path.islink(path):
        target = os.readlink(path)
        path = os.path.normpath(os.path.join(os.path.realpath(os.path.dirname(path)), target))
        folders.append(os.path.dirname(path))
    return folders


def outermost(folders):
    # type: (list) -> list
    """Each by the name that it is reached by and by its real one, less those inside another."""
    named = [name for folder in folders if os.path.isdir(folder) for name in (folder, os.path.realpath(folder))]
    named = [name for name in unique(named) if name != os.sep]
    return [name for name in named if not any(name.startswith(other + os.sep) for other in named)]


def stamp(record):
    # type: (str) -> str
    """RECORD has the hash of every file, so it tells two builds of one version apart."""
    text = read(os.path.join(record, "RECORD"))
    return text or str(os.stat(record).st_mtime)


def source_stamps(folder):
    # type: (str) -> list
    """Code that is used where it is edited changes with no change of metadata."""
    stamps = []
    for parent, folders, names in os.walk(folder):
        packages = (name for name in folders if name.isidentifier() and name != "__pycache__")
        folders[:] = sorted(name for name in packages if not os.path.exists(os.path.join(parent, name, "pyvenv.cfg")))
        for path in (os.path.join(parent, name) for name in sorted(names) if name.endswith((".py", ".so"))):
            if os.path.isfile(path):
                stamps.append([path, os.path.getsize(path), os.path.getmtime(path)])
    return stamps


def glibc():
    # type: () -> str
    try:
        return os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    except (ValueError, OSError, AttributeError):
        sys.exit("%s is not built on glibc" % sys.executable)


def describe():
    # type: () -> dict
    path = [folder for folder in search_path() if os.path.isdir(folder)]
    stdlib = os.path.dirname(os.path.abspath(os.__file__))
    own = re.compile(re.escape(stdlib) + r"(/plat-\w+)?$|.*/lib-dynload$")
    sites = [folder for folder in path if not own.match(folder)]
    found, stamps = {}, []
    for record in (record for site in sites for record in records(site)):
        described = distribution(record)
        if described and found.setdefault(described["name"], described) is described:
            stamps.append([record, described["version"], stamp(record)])
    editable = [target for site in sites for target in editable_targets(site)]
    sources = editable + [site for site in sites if not site.endswith(("site-packages", "dist-packages"))]
    stamps += [source_stamps(folder) for folder in outermost(sources)]
    roots = [sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix, getattr(sys, "real_prefix", "")]
    binary = os.stat(sys.executable)
    identity = json.dumps([sys.executable, sys.version, binary.st_size, binary.st_mtime, sites, stamps])
    return {
        "executable": sys.executable,
        "base_executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "python": "%d.%d" % sys.version_info[:2],
        "target": {"machine": platform.machine(), "glibc": glibc()},
        "prefixes": outermost(roots + link_folders(sys.executable) + path + editable),
        "sites": sites,
        "distributions": [found[name] for name in sorted(found)],
        "identity": hashlib.sha256(identity.encode()).hexdigest()[:32],
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
