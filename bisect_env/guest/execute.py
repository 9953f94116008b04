"""The probe's own process: runs the script, or calls its `probe()`, and records what it returned or raised.

usage: execute.py FOLDER DESCRIPTOR, the second being the witness's pipe.
"""

import json
import os
import resource
import sys
import traceback
import types

GUEST = os.path.dirname(os.path.abspath(__file__))
# Not left to Python: PYTHONSAFEPATH turns it off, and a worker that multiprocessing spawns has the probe's path.
sys.path.insert(0, GUEST)
import _bisect_env_hold as hold  # noqa: E402
import _bisect_env_hooks as hooks  # noqa: E402
import _bisect_env_outputs as outputs  # noqa: E402

sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(GUEST)]

TEST_HELPERS = ("testing", "unittest", "_pytest", "chex", "test_util.py", "public_test_util.py")
MESSAGE_LIMIT = 20000


def load(path, name):
    # type: (str, str) -> types.ModuleType
    module = types.ModuleType(name)
    module.__file__ = path
    sys.modules[name] = module
    with open(path, "rb") as stream:
        code = compile(stream.read(), path, "exec", dont_inherit=True)
    exec(code, module.__dict__)
    return module


def call(function, offered, params):
    # type: (object, dict, dict) -> object
    """`offered` goes only to a function that names it; `params` also to one that takes any keyword."""
    import inspect

    named = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in named.values())
    arguments = {name: value for name, value in offered.items() if name in named}
    arguments.update((name, value) for name, value in params.items() if takes_any or name in named)
    return function(**arguments)


def call_functions(path, job, out):
    # type: (str, dict, str) -> None
    name = os.path.splitext(os.path.basename(path))[0]
    module = load(path, "_probe" if name in sys.modules else name)
    with open(os.path.join(out, "arrays"), "wb") as arrays:
        returned = {"outputs": outputs.write(call(module.probe, job["offered"], job["params"]), arrays)}
        if callable(getattr(module, "reference", None)):
            returned["reference"] = outputs.write(call(module.reference, job["offered"], job["params"]), arrays)
    names = [sorted(output["name"] for output in returned[side]) for side in sorted(returned)]
    if len(names) == 2 and not set(names[0]) & set(names[1]):
        raise ValueError("probe() returns %s and reference() returns %s: no name is in both" % tuple(names))
    save(out, "returned.json", returned)


def save(out, name, content):
    # type: (str, str, dict) -> None
    with open(os.path.join(out, name), "w") as stream:
        json.dump(content, stream)


def origin(error, frames, work):
    # type: (BaseException, list, str) -> str
    """Whose fault it is: the probe's, a library's, a failed check, or an environment that does not import."""
    beyond = []  # the frames below the probe's last
    for frame in frames:
        beyond = [] if frame.filename.startswith(work + os.sep) else beyond + [frame]
    if isinstance(error, AssertionError):
        if (
            not beyond
            or beyond[0].name.startswith("assert")
            or set(beyond[0].filename.split(os.sep)) & set(TEST_HELPERS)
        ):
            return "assertion"
    elif isinstance(error, ImportError):
        missing = error.name and error.name.partition(".")[0] not in sys.modules
        if missing or any(frame.name == "<module>" for frame in beyond):
            return "environment"
    return "library" if beyond else "probe"


def record(error, work, out):
    # type: (BaseException, str, str) -> str
    trace = error.__traceback__
    while trace is not None and os.path.dirname(trace.tb_frame.f_code.co_filename) == GUEST:
        trace = trace.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace))
    usage = isinstance(error, SystemExit)
    raised = {
        "type": type(error).__name__,
        "message": "argparse refused the probe's arguments" if usage else str(error)[:MESSAGE_LIMIT],
        "traceback": text[-MESSAGE_LIMIT:],
        "origin": "probe" if usage else origin(error, traceback.extract_tb(trace), work),
    }
    save(out, "raised.json", raised)
    return text


def refused_arguments(stop):
    # type: (SystemExit) -> bool
    return stop.code == 2 and os.path.basename(traceback.extract_tb(stop.__traceback__)[-1].filename) == "argparse.py"


def list_imports(out):
    # type: (str) -> None
    """The host compiles these ahead of the next run."""
    with open(os.path.join(out, "imported"), "w", encoding="utf-8", errors="replace") as stream:
        stream.write("\n".join(name for name in list(sys.modules) if isinstance(name, str)))


def main(folder, witness):
    # type: (str, int) -> None
    with open(os.path.join(folder, "job.json"), encoding="utf-8") as stream:
        job = json.load(stream)
    work, out = os.path.join(folder, "work"), os.path.join(folder, "out")
    path = os.path.join(work, job["script"])
    sys.argv = [job["script"]] + job["args"]
    sys.path.insert(0, os.path.dirname(path))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    show = hold.install(witness, job.get("device", "cpu"))
    if job.get("after_import"):
        hooks.install(job["after_import"])
    pid = os.getpid()
    try:
        if job["is_function"]:
            call_functions(path, job, out)
        else:
            load(path, "__main__")
    except SystemExit as stop:
        if refused_arguments(stop):
            record(stop, work, out)
        raise
    except BaseException as error:
        if os.getpid() != pid:  # a fork of the probe: its end is not the probe's
            raise
        sys.stderr.write(record(error, work, out))
        sys.exit(1)
    finally:
        show()  # a framework's own exit handler may give up the GPU before ours runs
        if os.getpid() == pid:
            list_imports(out)


if __name__ == "__main__":
    _this_module = sys.modules["__main__"]  # the probe takes this name, and the module must outlive that
    main(os.path.abspath(sys.argv[1]), int(sys.argv[2]))
