"""`report --verify`: rebuilds each side and runs repro.py in it."""

import contextlib
import datetime
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from bisect_env.errors import BackendUnavailable, InfrastructureError, Untestable
from bisect_env.report.bundle import contents, steps
from bisect_env.report.bundle.contents import Draft
from bisect_env.report.bundle.dossier import Half
from bisect_env.report.bundle.markdown import span
from bisect_env.report.bundle.rebuild import InDocker, InVenv, Order, Run, Site
from bisect_env.report.bundle.script import repro
from bisect_env.report.bundle.verdict import Tried, Verification
from bisect_env.report.privacy.scrubbing import Scrubber
from bisect_env.settings import vendors
from bisect_env.settings.catalog import Catalog

_GRACE_SECONDS = 120
_MOST_OUTPUT = 4 << 20


class Verifier:
    def __init__(self, site: Site, backend: str, catalog: Catalog, scrub: Scrubber, say: Callable[[str], None]) -> None:
        self._site, self._backend, self._catalog, self._scrub, self._say = site, backend, catalog, scrub, say

    def verify(self, draft: Draft, supplied: Mapping[str, Path]) -> Verification:
        """`supplied` has those of the files that the bundle only names which the user has put in place."""
        place, notes = self._place(draft)
        with contextlib.closing(place):
            sides = {half.name: self._side(place, draft, half, supplied) for half in draft.dossier.halves[::-1]}
        return Verification(place.name, datetime.datetime.now(datetime.UTC).date().isoformat(), sides, notes)

    def _place(self, draft: Draft) -> tuple[InDocker | InVenv, tuple[str, ...]]:
        if self._backend == "venv":
            return InVenv(self._site), ()
        usual, own = draft.dossier.case.base_image, self._site.base_image
        try:
            docker = InDocker(self._site)
            for half in draft.dossier.halves:
                docker.have(half.lock.system.image or own or usual)
        except BackendUnavailable as failure:
            if self._backend == "docker":
                raise
            self._say(f"Verifying in virtual environments, not with Docker: {failure}.")
            return InVenv(self._site), ("Docker could not be used, so the Dockerfiles are untried.",)
        replaced = own not in (None, usual) and not draft.dossier.bad.lock.system.image
        return docker, (f"A base image of the reporter's stood in for {span(usual)}.",) * replaced

    def _side(self, place: InDocker | InVenv, draft: Draft, half: Half, supplied: Mapping[str, Path]) -> Tried:
        dossier, folder, began = draft.dossier, draft.folder / half.name, time.monotonic()
        names = repro.secret_variables(dossier)
        order = Order(
            folder,
            half.lock,
            steps.indexes(dossier, half),
            repro.own_variables(dossier, draft.script.check.leg)[half.name],
            # Only those that this command was told of: the results may be a stranger's. A download may need any.
            {name: value for name, value in self._site.secrets.items() if name in names or dossier.case.probe.fetched},
            supplied,
            online=dossier.case.probe.fetched,
            all_local=contents.is_all_local(folder, half),
        )
        seconds = (dossier.bad.runs[0].run.timeout + _GRACE_SECONDS) * (draft.script.attempts + 2)
        try:
            if lacking := [
                name
                for name in dossier.to_supply
                if name in dossier.case.probe.shared and f"data/{name}" not in supplied
            ]:
                raise Untestable(f"data/{lacking[0]} is not in the bundle: put it there, and verify again")
            self._say(f"Building the {half.name} side ({place.name})")
            with place.built(order) as run:
                self._say(f"Running repro.py on the {half.name} side")
                status, output = run(["repro.py"], seconds)
                reports = self._reports(run, draft, half)
        except (Untestable, InfrastructureError) as failure:
            self._say(f"The {half.name} side could not be run: {failure}")
            return Tried(problem=self._scrub(str(failure))[-2000:])
        shown = status != 0 and draft.script.sign in output and draft.script.status in (None, status)
        as_expected = shown if half.name == "bad" else status == 0
        if status and not as_expected and (unset := [name for name in names if name not in order.secrets]):
            problem = f"it fails without {', '.join(unset)}: verify again with --env {unset[0]}"
            return Tried(output=self._scrub(output[-_MOST_OUTPUT:]), problem=problem)
        return Tried(
            status, as_expected, self._scrub(output[-_MOST_OUTPUT:]), None, round(time.monotonic() - began, 1), reports
        )

    def _reports(self, run: Run, draft: Draft, half: Half) -> dict[str, str]:
        maker = self._catalog.vendors.get(draft.vendor or "")
        if not (draft.vendor and maker and maker.report) or draft.vendor in draft.reports[half.name]:
            return {}
        # What a framework logs as it loads is no part of its report.
        script = f"import os\nos.environ.update({dict(half.side.launches[-1].env)!a})\n"
        script += "os.dup2(os.open(os.devnull, os.O_WRONLY), 2)\n" + vendors.report_script({draft.vendor: maker})
        with contextlib.suppress(Untestable, InfrastructureError):
            found = vendors.reports_in(run(["-c", script], _GRACE_SECONDS)[1])
            return {name: self._scrub(text) for name, text in found.items()}
        return {}
