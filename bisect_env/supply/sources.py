"""Which indexes to use and how to reach them: settings first, then uv's and pip's variables, then their files."""

import configparser
import contextlib
import os
import re
import ssl
import sys
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from bisect_env.errors import UsageError, did_you_mean
from bisect_env.host import files
from bisect_env.model.codec import digest
from bisect_env.settings.schema import Settings

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "CONDA_SSL_VERIFY")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_KEPT_UV_VARIABLES = re.compile(r"UV_(HTTP_\w+|CONCURRENT_\w+|KEYRING_PROVIDER|CREDENTIALS_DIR|SYSTEM_CERTS)")
_TRUE = ("1", "true", "yes", "on")


@dataclass(frozen=True)
class Sources:
    index: str | None = None
    """None: the default of the library that asks."""
    extra_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    offline: bool = False
    merge_indexes: bool = False
    """Take a package's versions from every index, and not only from the first that has it."""
    vendor_indexes: bool = True
    insecure_hosts: tuple[str, ...] = ()
    ca_bundle: Path | None = None
    proxies: tuple[tuple[str, str], ...] = ()

    @property
    def folders(self) -> list[Path]:
        return [path for location in self.find_links if (path := local_path(location))]

    def fingerprint(self) -> str:
        """Changes when a lock made from these sources may be out of date."""
        stats = ((path, path.stat()) for folder in self.folders for path in sorted(folder.glob("*")) if path.is_file())
        wheels = [(path.name, info.st_size, info.st_mtime_ns) for path, info in stats if is_archive(path.name)]
        places = [redact(url) for url in (self.index or "", *self.extra_indexes, *self.find_links)]
        return digest(places, self.no_index, self.merge_indexes, wheels)

    def environment(self) -> dict[str, str]:
        """For uv and rattler. Variables that would change what uv resolves are dropped: a lock's key lacks them."""
        env = {
            name: value
            for name, value in os.environ.items()
            if (not name.startswith("UV_") or _KEPT_UV_VARIABLES.fullmatch(name))
            and name not in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME", "FORCE_COLOR", "CLICOLOR_FORCE")
        }
        return env | dict(self.proxies) | ({"SSL_CERT_FILE": str(self.ca_bundle)} if self.ca_bundle else {})


def is_archive(filename: str) -> bool:
    return filename.endswith((".whl", ".tar.gz", ".zip"))


def local_path(location: str) -> Path | None:
    if location.startswith("file:"):
        return Path(url2pathname(urlsplit(location).path))
    return None if "://" in location else Path(location)


def redact(text: str) -> str:
    """`text` without the user names and passwords of any URL in it."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def configure(settings: Settings, downloads: Path) -> Sources:
    pip, uv = _pip_configuration(), _uv_configuration()

    def inherited(key: str, *variables: str) -> list[str]:
        values = [*(os.environ.get(name) for name in variables), os.environ.get(f"PIP_{key.upper().replace('-', '_')}")]
        found = next(filter(None, [*values, uv.get(key), pip.get(key)]), "")
        # uv lets an index be named: NAME=URL
        return [re.sub(r"^[\w-]+=(?=\w+://)", "", word) for word in re.split(r"\s+|,(?=\S*/)", found) if word]

    for location in settings.find_links:
        if (path := local_path(location)) and not path.exists():
            beside = [str(other) for other in path.parent.glob("*") if other.is_dir()]
            raise UsageError(f"--find-links: there is no {location}", did_you_mean(location, beside, 0.6))
    links = [*settings.find_links, *inherited("find-links", "UV_FIND_LINKS")]
    extra = [*settings.extra_index_url, *inherited("extra-index-url", "UV_INDEX", "UV_EXTRA_INDEX_URL")]
    index = settings.index_url or next(iter(inherited("index-url", "UV_DEFAULT_INDEX", "UV_INDEX_URL")), None)
    return Sources(
        index=_address(index) if index else None,
        extra_indexes=tuple(dict.fromkeys(map(_address, extra))),
        find_links=tuple(dict.fromkeys(_existing(links))),
        no_index=not settings.index_url and "".join(inherited("no-index", "UV_NO_INDEX")).lower() in _TRUE,
        offline=settings.offline or os.environ.get("UV_OFFLINE", "").lower() in _TRUE,
        merge_indexes="".join(inherited("index-strategy", "UV_INDEX_STRATEGY")).startswith("unsafe"),
        vendor_indexes=os.environ.get("BISECT_ENV_NO_VENDOR_INDEXES", "").lower() not in _TRUE,
        insecure_hosts=tuple(inherited("trusted-host", "UV_INSECURE_HOST")),
        ca_bundle=_ca_bundle(pip.get("cert"), downloads),
        proxies=_proxies(inherited("proxy")),
    )


def _address(index: str) -> str:
    path = local_path(index)
    if path is None and index.startswith(("http://", "https://")):
        with contextlib.suppress(ValueError):
            if urlsplit(index).hostname and urlsplit(index).port != 0:
                return index
    if path is None or not path.is_dir():
        raise UsageError(f"the index {redact(index)} is neither an http(s) address nor a folder")
    return path.resolve().as_uri()


def _existing(locations: Iterable[str]) -> Iterable[str]:
    for location in locations:
        path = local_path(location)
        if path is None or path.exists():
            yield str(path.resolve()) if path else location


def _proxies(from_pip: list[str]) -> tuple[tuple[str, str], ...]:
    found = dict.fromkeys(("http_proxy", "https_proxy"), from_pip[0]) if from_pip else {}
    found |= {name: value for name in _PROXY_VARIABLES if (value := os.getenv(name) or os.getenv(name.upper()))}
    return tuple((spelling, value) for name, value in found.items() for spelling in (name, name.upper()))


def _ca_bundle(from_pip: str | None, downloads: Path) -> Path | None:
    """One file with every CA that the user has named to some tool, since each tool reads a different variable."""
    named = [*(os.environ.get(name) for name in _CA_VARIABLES), from_pip]
    paths = sorted({Path(path).resolve() for path in named if path and os.path.isfile(path)})
    if folder := os.environ.get("SSL_CERT_DIR"):
        paths = paths or sorted(path for path in Path(folder).glob("*.[0-9]") if path.is_file())
    if len(paths) < 2:
        system = ssl.get_default_verify_paths().cafile
        return paths[0] if paths else Path(system) if system else None
    content = b"\n".join(path.read_bytes() for path in paths)
    bundle = downloads / f"ca-{digest(content.decode('latin-1'))}.pem"
    if not bundle.exists():
        files.write_atomically(bundle, content)
    return bundle


def _configuration_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_configuration() -> Mapping[str, str]:
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return {}
    folders = [
        Path("/etc/xdg/pip"),
        Path("/etc"),
        Path.home() / ".pip",
        _configuration_home() / "pip",
        Path(sys.prefix),
    ]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([*(folder / "pip.conf" for folder in folders), named], encoding="utf-8")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read pip's configuration: {redact(str(error))}") from None
    sections = (parser[name] for name in ("global", "install") if name in parser)
    return {key.replace("_", "-"): value for section in sections for key, value in section.items()}


def _uv_configuration() -> Mapping[str, str]:
    """The indexes of the user's uv.toml, under pip's names."""
    candidates = [Path(os.getenv("UV_CONFIG_FILE") or _configuration_home() / "uv/uv.toml"), Path("/etc/uv/uv.toml")]
    path = next((path for path in candidates if path.is_file()), None)
    if path is None or os.environ.get("UV_NO_CONFIG", "").lower() in _TRUE:
        return {}
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8"))
        found = {**document, **document.get("pip", {})}
        for entry in document.get("index", []):
            if entry.get("default"):
                found["index-url"] = entry["url"]
            elif not entry.get("explicit"):
                found["extra-index-url"] = [*found.get("extra-index-url", []), entry["url"]]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UsageError(f"cannot read {path}: {redact(str(error))}") from None
    return {key: " ".join(map(str, value)) if isinstance(value, list) else str(value) for key, value in found.items()}
