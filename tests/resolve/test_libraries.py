import pytest
from support import frameworks
from support.shop import CUDA, ROCM

from bisect_env.errors import NoSolution
from bisect_env.model.environment import Gpu


def open_values(axis):
    return [cell.value for cell in axis.cells if not cell.excluded]


def test_cudnn_moves_only_upward_under_torch(shop):
    frameworks.torch(shop)
    axis = shop.axis("cudnn", ["torch==2.4.1"], CUDA)
    assert open_values(axis) == ["9.1.0.70", "9.5.1.17", "9.10.2.21", "9.19.0.56"]
    assert {cell.excluded for cell in axis.cells} == {None, "torch 2.4.1 needs cuDNN 9.1 or a later 9.x"}
    assert (axis.kind, axis.notes) == ("library", ("torch is held at 2.4.1.",))


def test_nothing_but_cudnn_differs_along_its_axis(shop):
    frameworks.torch(shop)
    first, second = shop.locks("cudnn=9.1,9.19", ["torch==2.4.1"], CUDA)
    assert second.versions == first.versions | {"nvidia-cudnn-cu12": "9.19.0.56"}
    assert second.libraries == {"cuda": "12.1.105", "cudnn": "9.19.0.56"}


def test_a_static_cudnn_cannot_move(shop):
    frameworks.torch(shop)
    cells = shop.axis("cudnn", ["torch==1.12.1"], CUDA).cells
    assert cells
    assert all("statically linked" in cell.excluded for cell in cells)


def test_a_pin_newer_than_the_facts_is_still_the_floor(shop):
    frameworks.nvidia(shop)
    shop.add("nvidia-cudnn-cu13 9.40.0.1")
    shop.add("torch 3.0", requires=["nvidia-cudnn-cu13==9.40.0.1"])
    with pytest.raises(NoSolution, match=r"needs cuDNN 9\.40"):
        shop.lock("cudnn=9.28", ["torch"], CUDA)


def test_old_cudnn_comes_from_conda_under_the_newest_release_that_fits(shop):
    frameworks.tensorflow(shop)
    first, second, third = shop.locks("cudnn=8.0,8.1,8.9", ["tensorflow"], CUDA)
    assert {lock.versions["tensorflow"] for lock in (first, second, third)} == {"2.4.4"}
    assert [lock.system.conda[1:] for lock in (first, second, third)] == [("cudnn=8.0.5.39",), ("cudnn=8.1.0.77",), ()]
    assert third.versions["nvidia-cudnn-cu11"] == "8.9.6.50"


def test_an_open_axis_holds_a_recent_release(shop):
    frameworks.torch(shop)
    assert shop.axis("cudnn", ["torch"], CUDA).notes == ("torch is held at 2.11.0.",)


def test_the_held_release_fits_the_version_called_bad(shop):
    frameworks.torch(shop)
    spec = "cudnn=9.1,9.5,9.10,9.28"
    assert open_values(shop.axis(spec, ["torch"], CUDA)) == ["9.1.0.70", "9.5.1.17", "9.10.2.21"]
    assert open_values(shop.axis(spec, ["torch"], CUDA, bad="9.28")) == ["9.28.1.4"]


def test_a_floating_cudnn_is_capped_for_an_old_gpu(shop):
    frameworks.jax(shop)
    assert shop.lock("jax=0.8.0", gpu=CUDA).libraries["cudnn"] == "9.19.0.56"
    assert shop.lock("jax=0.8.0", gpu=Gpu("cuda", architecture="sm_70")).libraries["cudnn"] == "9.10.2.21"


def test_cudnn_follows_a_package_inside_its_range(shop):
    frameworks.torch(shop)
    locks = shop.locks(["torch=2.4.1,2.10.0", "cudnn>=9.5"], gpu=CUDA)
    assert [lock.libraries["cudnn"] for lock in locks] == ["9.5.1.17", "9.10.2.21"]


def test_cuda_moves_under_a_framework_that_floats(shop):
    frameworks.jax(shop)
    locks = shop.locks("cuda=12.1,12.8,13.0", ["jax"], CUDA)
    assert [lock.libraries["cuda"] for lock in locks] == ["12.1.105", "12.8.90", "13.0.96"]
    assert {lock.versions["jax"] for lock in locks} == {"0.8.0"}


def test_a_framework_with_one_build_for_each_cuda_follows_and_says_so(shop):
    frameworks.torch(shop)
    axis = shop.axis("cuda=12.1,12.8,13.0", ["torch"], Gpu("cuda", driver="535"))
    assert "torch follows CUDA" in axis.notes[0]
    assert "2.4.1 on 12.1, 2.10.0 on 12.8" in axis.notes[0]
    assert "needs driver 580" in axis.cells[2].excluded


def test_a_release_that_is_built_for_every_cuda_is_held(shop):
    frameworks.torch(shop)
    shop.use(vendor_indexes=True)
    axis = shop.axis("cuda=11.8,12.1,12.4", ["torch"], CUDA)
    assert axis.notes[0] == "torch is held at 2.5.1."
    assert [cell.planned.get("cuda") for cell in axis.cells] == ["11.8", "12.1", None]


def test_the_rocm_axis_is_planned_from_the_facts(shop):
    frameworks.torch(shop)
    axis = shop.axis("rocm=6.1,6.2", ["torch"], ROCM)
    assert [cell.planned["rocm"] for cell in axis.cells] == ["6.1", "6.2"]
    assert "2.4.1 on 6.1, 2.5.1 on 6.2" in axis.notes[0]
    assert "built only for ROCm 6.1" in shop.axis("rocm=6.2", ["torch==2.4.1"], ROCM).cells[0].excluded


def test_a_library_that_no_wheel_supplies_is_not_claimed(shop):
    frameworks.nvidia(shop)
    shop.add_local("torch 2.4.1")
    assert shop.lock("torch", gpu=CUDA).libraries == {}
    with pytest.raises(NoSolution, match="cannot be had"):
        shop.lock("cudnn=9.5", ["torch"], CUDA)
