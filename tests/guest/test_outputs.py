import numpy as np
import pytest
from guest import jobs

from bisect_env.model import codec
from bisect_env.model.run import Output


def returned(result, side="outputs"):
    assert result.raised is None
    blob, values = (result.out / "arrays").read_bytes(), {}
    for fields in result.json("returned.json")[side]:
        output = codec.loads(Output, codec.dumps(fields))
        data = blob[output.offset : output.offset + output.size]
        array = np.frombuffer(data, output.storage).reshape(output.shape)
        values[output.name] = output.dtype, data.decode() if output.dtype == "text" else array.tolist()
    return values


@pytest.mark.parametrize("python", jobs.PYTHONS)
def test_pythons_own_values_need_no_numpy(tmp_path, python):
    source = """
        import array, collections
        def probe():
            return collections.OrderedDict([
                ("float", 0.1), ("int", 2**62), ("huge", 2**70), ("bool", True), ("complex", 1j), ("text", "é"),
                ("none", None), ("grid", [[1, 2], [3, 4.5]]), ("ragged", [[1], [2, 3]]), ("set", {2, 1}),
                ("named", collections.namedtuple("Pair", "a b")(1, "x")), ("lazy", (n for n in range(2))),
                ("array", array.array("f", [0.5])), ("empty", []),
            ])
    """
    assert list(returned(jobs.run(tmp_path, source, python=python)).items()) == [
        ("float", ("float", 0.1)),
        ("int", ("int", 2**62)),
        ("huge", ("text", str(2**70))),
        ("bool", ("bool", True)),
        ("complex", ("complex", 1j)),
        ("text", ("text", "é")),
        ("none", ("text", "None")),
        ("grid", ("float", [[1, 2], [3, 4.5]])),
        ("ragged[0]", ("int", [1])),
        ("ragged[1]", ("int", [2, 3])),
        ("set", ("int", [1, 2])),
        ("named.a", ("int", 1)),
        ("named.b", ("text", "x")),
        ("lazy", ("int", [0, 1])),
        ("array", ("float32", [0.5])),
        ("empty", ("float", [])),
    ]


def test_every_numpy_dtype_arrives_bit_for_bit(tmp_path):
    dtypes = ["float16", "float32", "float64", "complex64", "complex128", "int8", "uint64", "bool", ">f8"]
    source = f"""
        import numpy as np
        def probe():
            return {{name: (np.arange(12) / 3).reshape(3, 4).astype(name).T[::2] for name in {dtypes}}}
    """
    expected = {name: (np.arange(12) / 3).reshape(3, 4).astype(name).T[::2] for name in dtypes}
    assert returned(jobs.run(tmp_path, source)) == {name: (x.dtype.name, x.tolist()) for name, x in expected.items()}


def test_numpys_odd_shapes_and_kinds(tmp_path):
    source = """
        import dataclasses, numpy as np
        @dataclasses.dataclass
        class Odd:
            scalar: object = np.float32(0.5)
            empty: object = dataclasses.field(default_factory=lambda: np.zeros((0, 2)))
            words: object = dataclasses.field(default_factory=lambda: np.array(["a", "b"]))
            strided: object = dataclasses.field(default_factory=lambda: np.arange(4.0)[::-2])
            day: object = np.datetime64("1970-01-03")
        def probe():
            return Odd()
    """
    assert returned(jobs.run(tmp_path, source)) == {
        "scalar": ("float32", 0.5),
        "empty": ("float64", []),
        "words": ("text", "['a', 'b']"),
        "strided": ("float64", [3.0, 1.0]),
        "day": ("datetime64[D]", 2),
    }


def test_tensors_are_read_by_their_methods(tmp_path):
    source = """
        import numpy as np
        class Eager:
            def numpy(self): return np.float32([1, 2])
        class Tensor:
            def __init__(self, dtype): self.dtype = dtype
            def detach(self): return self
            def cpu(self): return self
            def float(self): return Tensor("torch.float32")
            def numpy(self): return np.ones(1, self.dtype[6:]) / 2
        def probe():
            return Eager(), Tensor("torch.bfloat16"), Tensor("torch.float64")
    """
    assert returned(jobs.run(tmp_path, source)) == {
        "result[0]": ("float32", [1, 2]),
        "result[1]": ("bfloat16", [0.5]),
        "result[2]": ("float64", [0.5]),
    }


def test_arguments_go_only_where_they_are_asked_for(tmp_path):
    source = """
        def probe(device, size=1, **rest): return {"x": size, "rest": str(rest), "device": device}
        def reference(size): return {"x": -size}
    """
    result = jobs.run(tmp_path, source, offered={"device": "cpu", "other": 1}, params={"size": 3, "mode": "a"})
    assert returned(result) == {"x": ("int", 3), "rest": ("text", "{'mode': 'a'}"), "device": ("text", "cpu")}
    assert returned(result, "reference") == {"x": ("int", -3)}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def probe(): return object()", "no value to compare"),
        ("def probe(): return {'a': 1}\ndef reference(): return {'b': 1}", "no name is in both"),
        ("def probe(needed): return 1", "needed"),
    ],
)
def test_what_cannot_be_compared_is_the_probes_fault(tmp_path, source, message):
    raised = jobs.run(tmp_path, source).raised
    assert message in raised["message"]
    assert raised["origin"] == "probe"
