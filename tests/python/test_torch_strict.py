"""Inside `reproducible(strict=True)`, an operation has one set of bits or is refused."""

import json
from concurrent.futures import ThreadPoolExecutor

import monofold as mf
import numpy as np
import pytest
from support import marks, products, tensors
from support.checks import assert_same_bits
from support.processes import run_program
from support.tensors import assert_same_tensors, on_host

torch = pytest.importorskip("torch")
from monofold.torch import NotReproducibleError, reproducible  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

pytestmark = [marks.on("torch-cpu", "torch-cuda"), pytest.mark.filterwarnings("ignore:.*torch.jit")]


def strict():
    return reproducible(strict=True)


def random(backend, *shapes, dtype="float32"):
    return [tensors.random(backend, shape, dtype, seed) for seed, shape in enumerate(shapes)]


def digests_of_samples(device, *arguments, **environment):
    pytest.importorskip("expecttest")
    output = run_program("torch_strict_samples", device, *arguments, timeout=1800, **environment)
    *differences, digests = output.splitlines()
    assert differences == []
    return json.loads(digests)


@marks.on("torch-cpu")
def test_pytorchs_samples_are_right_or_refused(backend):
    results = [digest for _, digest in digests_of_samples("cpu", "float32", 0, 5).values()]
    assert results.count("refused") < len(results) / 2


@marks.slow
@pytest.mark.parametrize("share", range(8))
def test_pytorchs_samples_have_the_bits_of_its_scalar_loops(backend, share):
    """This is what admits an operator to the lists of torch/_exact.py."""
    arguments = "float32,bfloat16,float16,float64,int32,complex64", share, 8
    expected = digests_of_samples("cpu", *arguments, ATEN_CPU_CAPABILITY="default")
    actual = digests_of_samples(backend.device, *arguments)
    alike = [name for name in actual if actual[name][0] == expected[name][0]]
    assert len(alike) > 0.95 * len(actual)
    assert [name for name in alike if actual[name] != expected[name]] == []


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_every_way_to_a_product(backend, dtype):
    x, weight, bias = random(backend, (3, 5, 100), (7, 100), 7, dtype=dtype)
    expected = mf.matmul(x, weight.T)
    biased = (mf.matmul(x, weight.T, dtype=torch.float32) + bias).to(x.dtype)
    with strict():
        assert_same_tensors(x @ weight.T, expected)
        assert_same_tensors(torch.bmm(x, weight.T.expand(3, -1, -1)), expected)
        assert_same_tensors(torch.einsum("bik,jk->bij", x, weight), expected)
        assert_same_tensors(
            [weight @ x[1, 2], x[1, 2] @ weight[3]], [expected[1, 2], expected[1, 2, 3]]
        )
        for rows in slice(None), (slice(None), slice(1, 3)), (0, 0):
            assert_same_tensors(functional.linear(x[rows], weight, bias), biased[rows])
    with reproducible():
        assert (x.requires_grad_() @ weight.T).grad_fn.name() == "UnsafeViewBackward0"


def test_attention_with_grouped_heads(backend):
    q, k, v = random(backend, (2, 4, 5, 8), (2, 2, 40, 8), (2, 2, 40, 6))
    mask = tensors.random(backend, (2, 4, 5, 40)) > 0
    with strict():
        actual = functional.scaled_dot_product_attention(q, k, v, mask, scale=0.3, enable_gqa=True)
    arrays = (
        x.cpu().numpy() for x in (q, k.repeat_interleave(2, 1), v.repeat_interleave(2, 1), mask)
    )
    assert_same_bits(actual.cpu().numpy(), products.attention(*arrays, 0.3, False))


@pytest.mark.parametrize("kind", ["causal", "bias"])
def test_the_gradients_of_attention_over_several_ranges(backend, kind):
    shapes = (2, 2, 540, 4), (2, 1, 550, 4), (2, 1, 550, 3), (2, 1, 550)
    given = [x.requires_grad_() for x in random(backend, *shapes, dtype="float64")]

    def attend(q, k, v, bias):
        options = {"is_causal": True} if kind == "causal" else {"attn_mask": bias}
        return functional.scaled_dot_product_attention(q, k, v, **options, enable_gqa=True)

    with strict():
        actual = tensors.with_gradients(backend, attend, given)
    torch.testing.assert_close(actual, tensors.with_gradients(backend, attend, given))


def test_padding_reaches_no_gradient(backend):
    given = random(backend, *[(1, 6, 4)] * 3)
    for x in given:
        x[:, :2] = torch.nan
    present = torch.arange(6, device=backend.device) >= 2
    with strict():
        result = functional.scaled_dot_product_attention(
            *(x.requires_grad_() for x in given), present & present[:, None]
        )
        result.sum().backward()
    for x in result, *(x.grad for x in given):
        assert x.isfinite().all()
        assert not x[:, :2].any()


def test_padding_reaches_no_second_derivative(backend):
    def second_derivatives(filler):
        given = random(backend, *[(1, 6, 4)] * 3)
        for x in given:
            x[:, :2] = filler
        present = torch.arange(6, device=backend.device) >= 2
        mask, leaves = present & present[:, None], [x.requires_grad_() for x in given]
        result = functional.scaled_dot_product_attention(*leaves, mask).square().sum()
        first = torch.autograd.grad(result, leaves, create_graph=True)
        return torch.autograd.grad(torch.stack(first).square().sum(), leaves)

    with strict():
        actual, expected = second_derivatives(torch.nan), second_derivatives(1)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_an_element_does_not_depend_on_its_place(backend):
    (x,) = random(backend, 67)
    functions = [torch.exp, torch.tanh, torch.sigmoid, functional.silu, functional.gelu, torch.sin]
    functions += [functional.softplus, lambda x: x.abs() ** 1.7, lambda x: x.add(x, alpha=0.3)]
    with strict():
        for function in functions:
            assert_same_tensors(function(x), torch.stack([function(each) for each in x.cpu()]))
        assert_same_bits(on_host(x / 3), (x.cpu().numpy() / 3).astype(float))
        assert_same_tensors(x.bfloat16() + 0.1, (x.bfloat16().float() + 0.1).bfloat16())


def test_ties_and_repeated_indices(backend):
    ids = torch.arange(3000, device=backend.device) % 3
    values = torch.arange(3000.0, device=backend.device)
    with strict():
        for write in torch.Tensor.scatter, torch.Tensor.index_copy:
            assert write(values[:3], 0, ids, values).tolist() == [2997, 2998, 2999]
        assert values[:3].index_put((ids,), values).tolist() == [2997, 2998, 2999]
        assert ids.float().argsort()[:1000].tolist() == [*range(0, 3000, 3)]
        assert not (0 * -values).relu().signbit().any()


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: torch.randn(3), "randn"),
        (functional.dropout, "dropout"),
        (lambda x: functional.scaled_dot_product_attention(x, x, x, dropout_p=0.1), "attention"),
        (torch.atan_, "atan"),
        (lambda x: torch.randperm(3), "randperm"),
        (lambda x: 1 / x.cfloat(), "reciprocal"),
        (
            lambda x: torch.nn.grad.conv1d_weight(x[None], (4, 4, 1), x[None]),
            "convolution_backward",
        ),
        (lambda x: torch.autocast("cpu")(torch.softmax)(x.cpu(), 0), "autocast"),
        (torch.linalg.inv, "inv"),
        (lambda x: x.median(0), "median"),
        (lambda x: x.to_sparse(), "sparse"),
        (lambda x: functional.avg_pool1d(x, 2), "avg_pool"),
    ],
)
def test_what_may_vary_is_refused_by_name(backend, function, name):
    (x,) = random(backend, (4, 4))
    before = x.clone()
    with pytest.raises(NotReproducibleError, match=name), strict():
        function(x)
    assert_same_tensors(x, before)
    function(x)


def test_it_holds_in_a_backward_pass_and_in_its_own_thread_alone(backend):
    (x,) = random(backend, 5)
    y = x.requires_grad_().erfinv().sum()
    with strict():
        with pytest.raises(NotReproducibleError, match="erfinv"), reproducible():
            y.backward()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(torch.atan, x).result()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x @ x[:3],
        lambda x: torch._foreach_mul_([x.half()], x[0]),
        lambda x: torch._foreach_lerp_([x], [x, x], 0.5),
        lambda x: torch.mm(x, x, out=x.double()),
        lambda x: x[0, :0].add_(x[:, :1], alpha=2),
        lambda x: functional.conv1d(x, x[..., None], padding=-1),
        lambda x: functional.conv1d(x, x[..., None], x[0, :1]),
        lambda x: functional.binary_cross_entropy(x.cpu().abs() + 1, x.cpu() * 0),
    ],
)
def test_a_mistake_is_an_ordinary_error(backend, function):
    with pytest.raises(RuntimeError) as caught, strict():
        function(*random(backend, (4, 4)))
    assert not isinstance(caught.value, NotReproducibleError)


def test_corners_in_which_pytorchs_loops_differ(backend):
    big, one = torch.full((17,), 1e30, device=backend.device), torch.ones(1, 1).to(backend.device)
    with strict():
        assert (
            torch.fmod(big, 1e-20).tolist() == [np.fmod(np.float32(1e30), np.float32(1e-20))] * 17
        )
        assert torch.native_layer_norm(one.half(), (1,), None, None, 1)[1].dtype == torch.float32
        assert not functional.max_pool1d(-0.0 * big[None], 2).signbit().any()
        assert torch.addmm(one, one * torch.inf, one, alpha=0) == 1
        assert_same_tensors(torch.func.jvp(torch.sin, (big,), (big * 0 + 1,))[1], big.cos())


@pytest.mark.parametrize("function", [torch.max, torch.min])
def test_the_gradient_of_an_extreme_has_the_cpus_zeros(backend, function):
    def gradient(x):
        return torch.autograd.grad(-function(x.requires_grad_()), x)[0]

    x = torch.tensor([1.0, 3, 3, 1, 2])
    with strict():
        actual = gradient(x.to(backend.device))
        assert_same_tensors(actual, gradient(x))
    assert actual.tolist() == gradient(x).tolist()


def test_a_traced_convolution(backend):
    layer, (x,) = torch.nn.Conv2d(16, 16, 3).to(backend.device), random(backend, (4, 16, 9, 9))
    traced = torch.jit.trace(layer, x)
    with strict():
        assert_same_tensors(traced(x), layer(x))


def test_a_loop_with_a_loader_and_a_scaler(backend):
    (x,), scaler = random(backend, (8, 1, 4)), torch.amp.GradScaler(backend.device)
    weight = torch.ones(8, device=backend.device, requires_grad=True)
    optimizer = torch.optim.SGD([weight], 0.01)
    with strict():
        for batch in torch.utils.data.DataLoader(x, 4, shuffle=True):
            wide = functional.interpolate(batch * weight[:4], scale_factor=2)
            scaler.scale((wide * weight).square().sum()).backward()
            scaler.step(optimizer)
            scaler.update()
    assert (weight < 1).all()


def test_meta_tensors_have_no_bits(backend):
    with strict(), torch.device("meta"):
        x = (1 / torch.randn(4, 4, requires_grad=True)).atan()
        assert (x @ x).sum(0).is_meta


def test_a_compiled_function_runs_as_it_is_written(backend):
    x, weight = random(backend, (5, 100), (100, 50))

    def function(x):
        return (x @ weight).tanh() / 3 + 1

    def backend_that_differs(graph, _):
        return lambda *given: [y + 1 for y in graph(*given)]

    compiled = torch.compile(function, backend=backend_that_differs)
    compiled(x)
    with strict():
        assert_same_tensors(compiled(x), function(x))
        assert_same_tensors(torch.jit.trace(function, x)(x), function(x))
        with pytest.raises(RuntimeError, match="softshrink is refused"):
            torch.jit.script(torch.nn.Softshrink())(x)
    assert not torch.equal(compiled(x), function(x))
    with pytest.raises(NotReproducibleError, match="outside the compiled function"):
        torch.compile(lambda x: strict()(function)(x), backend="eager")(x)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints_and_transforms(backend, reentrant):
    x, weight = random(backend, (5, 100), (100, 50))

    def function(x):
        return functional.gelu(x @ weight).square().sum(-1)

    with strict():
        (expected,) = torch.autograd.grad(function(x.requires_grad_()).sum(), x)
        checkpoint(function, x, use_reentrant=reentrant).sum().backward()
        assert_same_tensors([x.grad, torch.vmap(torch.func.grad(function))(x)], [expected] * 2)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("AdamW", {}),
        ("Adam", {"amsgrad": True, "weight_decay": 0.1, "maximize": True}),
        ("AdamW", {"lr": torch.tensor(0.01), "foreach": False}),
        ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ],
)
def test_every_form_of_an_optimiser(backend, kind, options):
    def trained(device, **form):
        weights = [x.to(device).requires_grad_() for x in random(backend, 67, (3, 5))]
        optimizer = getattr(torch.optim, kind)(weights, **{"lr": 0.01} | options | form)
        for _ in range(3):
            for weight in weights:
                weight.grad = weight.detach() * weight.detach()
            optimizer.step()
        return [weight.cpu() for weight in weights]

    with strict():
        expected = trained("cpu")
        # PyTorch's foreach form takes no tensor for lr.
        for form in {"foreach", "fused"} - options.keys():
            assert_same_tensors(trained(backend.device, **{form: True}), expected, form)
    torch.testing.assert_close(expected, trained("cpu"))


def test_a_fused_step_in_float16_keeps_small_gradients(backend):
    weight = torch.ones(2, dtype=torch.float16, device=backend.device, requires_grad=True)
    weight.grad = torch.tensor([1e-3, 1]).to(weight)
    with strict():
        torch.optim.AdamW([weight], fused=True).step()
    assert weight.tolist() == [np.float16(0.999)] * 2


def test_foreach_takes_its_tensors_in_order(backend):
    count, x = torch.tensor([1]).to(backend.device), torch.zeros(1, device=backend.device)
    with strict():
        torch._foreach_add_([count, x], [5 * count, count], alpha=2)
    assert x == 22


def test_an_optimisers_default_form_is_that_of_a_gpu(backend):
    def trained(**form):
        (weight,) = random(backend, 500)
        optimizer = torch.optim.NAdam([weight.requires_grad_()], **form)
        for _ in range(8):
            weight.grad = weight.detach().sin()
            optimizer.step()
        return weight

    with strict():
        assert_same_tensors(trained(), trained(foreach=True))
