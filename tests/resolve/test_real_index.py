"""Resolves real releases. Only metadata is downloaded."""

from dataclasses import replace

import pytest
from support.shop import CUDA

from bisect_env.settings import catalog
from bisect_env.settings.schema import Settings
from bisect_env.supply import sources

pytestmark = pytest.mark.large
STACKS = catalog.load(None).catalog.stacks


@pytest.fixture
def shop(shop):
    shop.sources = replace(sources.configure(Settings(), shop.cache.downloads), vendor_indexes=False)
    return shop


@pytest.mark.parametrize("gpu", [None, CUDA], ids=["cpu", "cuda"])
@pytest.mark.parametrize("name", STACKS)
def test_a_stack_resolves_at_both_ends_and_in_the_middle(shop, name, gpu):
    settings = STACKS[name].settings
    axis = shop.axis(list(settings["axis"]), settings.get("with_", ()), gpu)
    cells = [cell for cell in axis.cells if cell.request]
    for cell in (cells[0], cells[len(cells) // 2], cells[-1]):
        lock = shop.resolver().sketch(cell.request)
        assert lock.frameworks
        assert lock.libraries.keys() == ({"cuda", "cudnn"} if gpu else set())
