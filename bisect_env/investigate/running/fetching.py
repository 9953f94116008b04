"""`--fetch`: the probe runs once with the network, and what it downloaded joins its files. That run is no evidence."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from bisect_env.backends import downloads
from bisect_env.backends.base import Backend, Supplies
from bisect_env.errors import InfrastructureError, Untestable, UsageError
from bisect_env.host import files
from bisect_env.model import codec
from bisect_env.model.axis import Axis, Cell
from bisect_env.model.probe import HOME, Probe
from bisect_env.model.run import Mode, Setup
from bisect_env.probe import big
from bisect_env.settings import values
from bisect_env.settings.layers import axis_names
from bisect_env.supply.sources import redact
from bisect_env.trials import jobs, modes, records
from bisect_env.trials.locks import Locks

_MANIFEST = "manifest.json"
_MOST_VERSIONS = 3
_TOO_SLOW = "it did not end within --timeout, which has to leave time for the downloads"
_OF_THE_HUB = re.compile(r"(?:HF|HUGGING_?FACE)_\w+")
_OF_THIS_HOST = re.compile(r".*_(?:HOME|CACHE|PATH|OFFLINE)")
_NO_NETWORK = re.compile(
    r"(?m)^(?:E +)?[\w.]*(?:URL|HTTP|HTTPStatus|Connection\w*|Connect|Proxy|SSL\w*|LocalEntryNotFound|GatedRepo"
    r"|RepositoryNotFound|IncompleteRead|gaierror|ReadTimeout|ConnectTimeout)(?:Error)?\b[:(].*|.*URL fetch failure.*"
)


class Fetch:
    def __init__(self, probe: Probe, supplies: Supplies, backend: Backend, locks: Locks) -> None:
        self.started = 0
        self._probe, self._supplies, self._backend, self._locks = probe, supplies, backend, locks
        self._settings = settings = supplies.settings
        asked = (jobs.probe_digest(probe, settings), settings.env, probe.secrets, settings.variants, settings.try_)
        self._entry = supplies.cache.data / f"fetch-1-{codec.digest(asked, axis_names(settings))}"
        self._hashes: dict[str, str] = {}

    def probe_with_downloads(self, first_axis: Callable[[], Axis]) -> Probe:
        """The axis is laid out only if the downloads are not in the cache."""
        entry, cache = self._entry, self._supplies.cache
        cache.claim(entry)
        with cache.lock(entry.name):
            kept = None if self._settings.fresh else _kept(entry)
            if kept is None:
                kept = self._download(first_axis)
        size = sum((entry / downloads.FOLDER / name).stat().st_size for name in kept) / 1e6
        self._supplies.note(
            f"Every run has what the probe downloaded: {len(kept)} file{'s' * (len(kept) > 1)}, {size:.1f} MB."
            if kept
            else "--fetch found no download from Hugging Face, torch hub or Keras. Give other files with --data."
        )
        return _given(self._probe, entry, kept)

    def _download(self, first_axis: Callable[[], Axis]) -> dict[str, str]:
        """A version on which the probe raises may not have come to its downloads, so then another is tried."""
        if self._supplies.sources.offline:
            raise UsageError(
                "--fetch needs the network once, and --offline forbids it", "Run it once with the network."
            )
        files.remove_tree(self._entry)
        failure, tried = "no version can be installed", 0
        for cell in _in_order_to_try(first_axis()):
            try:
                failure = self._on(Setup(self._locks.of(cell), cell.env))
            except Untestable as error:
                failure = str(error)
                continue
            tried += 1
            if not failure or tried == _MOST_VERSIONS:
                break
        if failure and (not self._hashes or _may_have_cut_a_download(failure)):
            raise InfrastructureError(
                f"--fetch: the run with the network failed:\n{redact(failure)}",
                "Mend the probe or the network. A token goes in with --env NAME.",
            )
        files.write_atomically(self._entry / _MANIFEST, json.dumps(self._hashes))
        self._supplies.cache.ledger.record(self._supplies.cache.name_of(self._entry), None)
        return self._hashes

    def _on(self, setup: Setup) -> str:
        """Runs the probe in each way in this environment, and returns the first failure in words, or nothing."""
        self._backend.runtime(setup.lock)
        return next(filter(None, [self._once(*each) for each in self._ways(setup)]), "")

    def _ways(self, setup: Setup) -> Iterator[tuple[Setup, Mode]]:
        """Each value of a parameter may name another model."""
        planned = modes.plan(self._settings, self._probe, self._supplies.gpu)
        own = [mode for mode in planned if mode.device == planned[-1].device and not mode.copy]
        yield from ((setup, mode) for mode in own)
        for name, _, value in (text.partition("=") for text in self._settings.try_):
            if not name.isupper():
                yield replace(setup, params={name: values.literal(value)}), own[0]

    def _once(self, setup: Setup, mode: Mode) -> str:
        job = jobs.job_for(_given(self._probe, self._entry, self._hashes), setup, mode, self._supplies)
        hub = {name: value for name, value in os.environ.items() if _OF_THE_HUB.fullmatch(name)}
        hub = {name: value for name, value in hub.items() if not _OF_THIS_HOST.fullmatch(name)}
        tokens = {name: hub.pop(name) for name in list(hub) if "TOKEN" in name}
        job = replace(
            job,
            online=True,
            alone=True,
            gpu=job.gpu and next(iter(self._backend.gpus), job.gpu),
            env={**hub, **job.env},
            secrets={**tokens, **job.secrets},
        )
        with self._supplies.cache.scratch() as folder:
            self._backend.run(setup.lock, job, folder)
            self.started += 1
            failure = _failure(folder / "out")
            if not _may_have_cut_a_download(failure):
                self._keep(folder / "out" / downloads.FOLDER)
            return failure

    def _keep(self, new: Path) -> None:
        for name, _ in list(files.walk(new)) if new.is_dir() and not new.is_symlink() else ():
            if records.is_plain_file(new / name):
                place = self._entry / downloads.FOLDER / name
                place.parent.mkdir(parents=True, exist_ok=True)
                (new / name).replace(place)
                place.chmod(0o444)
                self._hashes[name] = big.sha256(place)


def _in_order_to_try(axis: Axis) -> list[Cell]:
    """The good end first, where the probe is known to run to its end. Then the newest, the oldest, the middle."""
    usable = [at for at, cell in enumerate(axis.cells) if not cell.excluded]
    order = [axis.good, *usable[-1:], *usable[:1], *usable[len(usable) // 2 :], *reversed(usable)]
    return [axis.cells[at] for at in dict.fromkeys(order) if at is not None and at in usable]


def _failure(out: Path) -> str:
    """An exit status or a failed assertion is the probe's verdict, and no failure, unless the network caused it."""
    texts = {}
    for name in ("stdout", "stderr", "raised.json", "status.json"):
        texts[name] = files.text_or_nothing(out / name) if records.is_plain_file(out / name) else ""
    with contextlib.suppress(ValueError, KeyError, TypeError):
        status, raised = json.loads(texts["status.json"]), json.loads(texts["raised.json"] or "{}")
        if status["exit_code"] == 0:
            return ""
        network = _NO_NETWORK.findall(f"{texts['stdout']}\n{texts['stderr']}")
        if network or raised.get("origin", "assertion") != "assertion":
            return "\n".join(dict.fromkeys([*network[-1:], *texts["stderr"].splitlines()[-12:]]))[-3000:]
        if status["timed_out"]:
            return _TOO_SLOW
        return "" if status["exit_code"] not in (None, 125) else "it was cut short"
    return "it left no record"


def _may_have_cut_a_download(failure: str) -> bool:
    return failure == _TOO_SLOW or bool(_NO_NETWORK.search(failure))


def _kept(entry: Path) -> dict[str, str] | None:
    with contextlib.suppress(OSError, ValueError):
        hashes = codec.loads(dict[str, str], (entry / _MANIFEST).read_bytes())
        if all(big.sha256(entry / downloads.FOLDER / name) == known for name, known in hashes.items()):
            return hashes
    return None


def _given(probe: Probe, entry: Path, hashes: Mapping[str, str]) -> Probe:
    return replace(
        probe,
        files={**probe.files, **{HOME + name: entry / downloads.FOLDER / name for name in sorted(hashes)}},
        shared={**probe.shared, **{HOME + name: hashes[name] for name in sorted(hashes)}},
        fetched=True,
    )
