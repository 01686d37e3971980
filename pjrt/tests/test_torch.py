"""PyTorch's tensors and modules. PyTorch gives the expected results."""

import pickle

import hlolift
import numpy as np
import pytest

torch = pytest.importorskip("torch")
close = torch.testing.assert_close


def identity(element: str) -> hlolift.Model:
    text = "func.func @main(%x: tensor<?xT>) -> tensor<?xT> { return %x : tensor<?xT> }"
    return hlolift.load(text.replace("T", element).encode())


class Function(torch.nn.Module):
    def __init__(self, function: object) -> None:
        super().__init__()
        self.forward = function
        self.eval()


@pytest.mark.parametrize(
    ("element", "name"), [("f32", "float32"), ("bf16", "bfloat16"), ("f8E5M2", "float8_e5m2")]
)
def test_tensors_cross_without_a_copy(element: str, name: str) -> None:
    x = torch.tensor([1.5, -2]).to(getattr(torch, name)).requires_grad_()
    assert identity(element)(x)[0].astype(float).tolist() == [1.5, -2]
    assert hlolift._arrays.conformed(x, name, "x").ctypes.data == x.data_ptr()


def test_lazy_views_are_resolved() -> None:
    z = torch.tensor([1 + 2j]).conj()
    assert identity("complex<f32>")(z)[0].tolist() == [1 - 2j]
    assert identity("f32")(z.imag)[0].tolist() == [-2]
    assert identity("i32")(torch.arange(6)[::2])[0].tolist() == [0, 2, 4]
    with pytest.raises(hlolift.Error, match="on the CPU"):
        identity("f32")(torch.ones(2, device="meta"))


def test_one_export_serves_every_size_and_pickles() -> None:
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.GELU()
    module = torch.nn.Sequential(*layers, torch.nn.AdaptiveAvgPool2d(1)).eval()
    shapes = ({0: "batch", 2: "height"},)
    compiled = hlolift.torch.compile(module, torch.ones(2, 3, 9, 8), dynamic_shapes=shapes)
    assert compiled.model.inputs[0][1:] == (np.float32, ("batch", 3, "height", 8))
    for own in compiled, pickle.loads(pickle.dumps(compiled)):
        for batch, height in (1, 5), (7, 20):
            x = torch.randn(batch, 3, height, 8)
            close(own(x), module(x))
    with pytest.raises(hlolift.Error, match="wrong shape"):
        compiled(torch.ones(2, 3, 9, 9))


def test_arguments_and_results_keep_their_structure() -> None:
    def function(pair: list, scale: int, *, bias: object, mask: object) -> object:
        return {"sum": pair[0] * scale + bias, "rest": (pair[1] > mask, None)}

    a, b, c = torch.randn(3, 4)
    compiled = hlolift.torch.compile(
        Function(function), ([a, b], 3), example_kwargs={"bias": c, "mask": -a}
    )
    close(compiled([b, c], 3, mask=a, bias=b), function([b, c], 3, mask=a, bias=b))
    with pytest.raises(hlolift.Error, match="`scale` was compiled in as 3, but is 4"):
        compiled([b, c], 4, mask=a, bias=b)
    with pytest.raises(TypeError, match="laid out as the example's"):
        compiled([b, c], 3, mask=a)


@pytest.mark.parametrize("name", ["bfloat16", "complex64", "int64"])
def test_results_have_torchs_dtypes(name: str) -> None:
    x = torch.arange(4).to(getattr(torch, name))
    close(hlolift.torch.compile(Function(lambda x: x + x), {"x": x})(x=x), x + x)


def test_sizes_that_would_take_another_branch_are_refused() -> None:
    module = Function(lambda x: x + 1 if x.shape[0] > 4 else -x)
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    compiled = hlolift.torch.compile(module, torch.ones(6), dynamic_shapes=shapes)
    close(compiled(torch.ones(5)), module(torch.ones(5)))
    with pytest.raises(hlolift.Error, match="exported for 5 to inf, but is 4"):
        compiled(torch.ones(4))


def test_updates_in_place_are_refused() -> None:
    with pytest.raises(hlolift.Error, match="updates x in place"):
        hlolift.torch.compile(Function(lambda x: x.add_(1) * 2), torch.ones(2))
