"""Requests to indexes, with the user's proxy and CA, and with retries."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from bisect_env.errors import InfrastructureError
from bisect_env.host import processes
from bisect_env.supply.sources import Sources, redact

if TYPE_CHECKING:
    import requests
    from pypi_simple import DistributionPackage

T = TypeVar("T")
TIMEOUT = (10, 30)
_PAUSES = (0.5, 1.5, 4.0)
_PASSING = (408, 425, 429, 500, 502, 503, 504)


def default_index() -> str:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT


class Web:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    def project(self, index: str, name: str) -> "list[DistributionPackage]":
        """Empty if the index does not have it."""
        from pypi_simple import ACCEPT_JSON_PREFERRED, ProjectPage

        def ask() -> "list[DistributionPackage]":
            response = self._get(url, ACCEPT_JSON_PREFERRED)
            # Indexes on object stores answer 403 for a name that they lack; the main index means it.
            if response.status_code == 404 or (response.status_code == 403 and index not in ("", self._sources.index)):
                return []
            response.raise_for_status()
            return ProjectPage.from_response(response, name).packages

        url = f"{(index or default_index()).rstrip('/')}/{name}/"
        return self._retried(url, ask)

    def links(self, url: str) -> "list[DistributionPackage]":
        from pypi_simple import DistributionPackage, RepositoryPage

        def ask() -> "list[DistributionPackage]":
            response = self._get(url, "text/html")
            response.raise_for_status()
            return [DistributionPackage.from_link(link) for link in RepositoryPage.from_html(response.content).links]

        return self._retried(url, ask)

    def project_names(self, index: str, limit: int) -> list[str]:
        """From the first `limit` bytes of the index's front page. It only feeds a suggestion, so it may fail."""
        import re

        import requests

        try:
            with self._get(index.rstrip("/") + "/", "text/html", stream=True) as response:
                page = next(response.iter_content(limit), b"").decode(errors="replace") if response.ok else ""
        except requests.RequestException:
            return []
        return [one or other for one, other in re.findall(r'>([\w.-]+)/?</a>|"name": ?"([\w.-]+)"', page)]

    @functools.cached_property
    def _session(self) -> "requests.Session":
        import requests

        return requests.Session()

    def _get(self, url: str, accept: str, stream: bool = False) -> "requests.Response":
        from requests.utils import should_bypass_proxies

        sources, address = self._sources, urlsplit(url)
        insecure = {address.hostname, f"{address.hostname}:{address.port}"} & set(sources.insecure_hosts)
        proxies = {name.removesuffix("_proxy"): value for name, value in sources.proxies if name.islower()}
        return self._session.get(
            url,
            headers={"Accept": accept},
            timeout=TIMEOUT,
            stream=stream,
            verify=False if insecure else str(sources.ca_bundle) if sources.ca_bundle else True,
            proxies=None if should_bypass_proxies(url, None) else proxies,
        )

    def _retried(self, url: str, ask: Callable[[], T]) -> T:
        import requests
        from pypi_simple import UnsupportedContentTypeError, UnsupportedRepoVersionError

        hint = "Check the network, the proxy and the index; --offline works from --find-links and the cache."
        for pause in (*_PAUSES, None):
            try:
                return ask()
            except requests.exceptions.SSLError as error:
                problem, pause, hint = str(error), None, "Name your company's CA file in SSL_CERT_FILE."
            except requests.RequestException as error:
                problem = str(error)
                if error.response is not None and error.response.status_code not in _PASSING:
                    pause = None
            except (ValueError, UnsupportedContentTypeError, UnsupportedRepoVersionError) as error:
                problem = f"its answer is not a page of the simple API ({str(error)[:200]})"
            if pause is None:
                break
            processes.pause(pause)
        raise InfrastructureError(redact(f"cannot read {url}: {problem}"), hint)
