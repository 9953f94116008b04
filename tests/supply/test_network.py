import socket
import ssl

import pytest
import trustme
from support.index import LoopbackIndex

from bisect_env.errors import InfrastructureError, UsageError
from bisect_env.supply.index import Index


@pytest.fixture
def closed_port():
    """Ours for the length of the test, and refusing every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("status", [401, 429, 500, 503])
def test_a_failing_index_is_no_fact_about_a_version(shop, status):
    shop.add("lib 1.0")
    request = shop.axis("lib").cells[0].request
    shop.index.status = status
    with pytest.raises(InfrastructureError, match=str(status)):
        shop.axis("lib")
    with pytest.raises(InfrastructureError):
        shop.resolver().lock(request, lambda _: None)


def test_an_index_that_fails_only_for_uv_is_no_fact_either(shop):
    shop.add("lib 1.0", requires=["dep"])
    shop.add("dep 1.0")
    request, answer = shop.axis("lib").cells[0].request, shop.index.answer
    for status in (403, 503):
        shop.index.answer = lambda path, accept, status=status: (
            (status, "", b"") if "dep" in path else answer(path, accept)
        )
        with pytest.raises(InfrastructureError):
            shop.resolver().lock(request, lambda _: None)


def test_an_unreachable_index_is_named_without_its_password(shop, closed_port):
    shop.add("lib 1.0")
    request = shop.axis("lib").cells[0].request
    shop.use(index=f"http://me:hunter2@127.0.0.1:{closed_port}/simple")
    for attempt in (lambda: shop.axis("lib"), lambda: shop.resolver().lock(request, lambda _: None)):
        with pytest.raises(InfrastructureError, match=str(closed_port)) as raised:
            attempt()
        assert "hunter2" not in str(raised.value)


def test_a_passing_failure_is_retried(shop):
    shop.add("lib 1.0")
    answer, failures = shop.index.answer, [(503, "text/plain", b"")]
    shop.index.answer = lambda *asked: failures.pop() if failures else answer(*asked)
    assert len(shop.axis("lib").cells) == 1


def test_requests_and_uv_both_use_the_proxy(shop, closed_port):
    shop.add("lib 1.0")
    behind = f"http://127.0.0.1:{closed_port}"
    shop.use(index=f"{behind}/simple", proxies=(("http_proxy", shop.index.address),))
    assert shop.lock("lib").versions == {"lib": "1.0"}
    assert all(request.startswith(behind) for request in shop.index.requests)


def test_a_private_ca_is_trusted_only_when_named(shop):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(shop.folder / "ca.pem")
    with LoopbackIndex(tls=context) as private:
        shop.add("lib 1.0", on=private)
        shop.use(index=private.url)
        with pytest.raises(InfrastructureError) as raised:
            shop.axis("lib")
        assert "SSL_CERT_FILE" in raised.value.hint
        shop.use(ca_bundle=shop.folder / "ca.pem")
        assert shop.lock("lib").versions == {"lib": "1.0"}


def test_offline_asks_nobody_and_remembers_what_it_has_seen(shop):
    shop.add("lib 1.0")
    shop.add("unseen 1.0")
    online = shop.lock("lib")
    shop.add_local("own 1.0")
    shop.use(offline=True)
    shop.index.requests.clear()
    assert shop.lock("lib") == online
    assert shop.lock("own").versions == {"own": "1.0"}
    with pytest.raises(UsageError, match="offline"):
        shop.axis("unseen")
    assert shop.index.requests == []


def test_the_first_index_that_has_a_name_supplies_it(shop):
    shop.add("lib 2.0")
    shop.add("lib 1.0", on=shop.vendor)
    shop.use(extra_indexes=(shop.vendor.url,))
    assert shop.lock("lib").versions == {"lib": "1.0"}
    shop.use(merge_indexes=True)
    assert [str(version) for version in Index(shop.sources, shop.cache).releases("lib")] == ["1.0", "2.0"]
