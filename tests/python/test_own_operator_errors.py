"""What a mistake in an operator of the user's own, or in its use, is answered with."""

import re
import subprocess

import monofold as mf
import numpy as np
import pytest
from own_operators import ARGMAX_MARGIN, BID, LATEST, MATRIX_PRODUCT
from support import inputs, marks, own
from support.own import NORM
from support.processes import REPOSITORY, run_python

X = np.float32([1, 2, 3])
SUM = """template <class T>
struct Sum {
  using Input = T;
  using State = T;
  using Output = T;
  T identity() const { return 0; }
  T lift(T x) const { return x; }
  T combine(T a, T b) const { return a + b; }
  T finish(T total) const { return total; }
};"""


def changed(old, new, **options):
    return mf.Operator.from_source(SUM.replace(old, new), **options)


@marks.sweep
@pytest.mark.parametrize(
    ("op", "shown"),
    [
        (mf.Operator("a + b", "0", lift="x * y"), "lift, line 1:\n    x * y"),
        (
            changed("return total", "return totl"),
            "line 9:\n    T finish(T total) const { return totl",
        ),
        (changed("T b) const", "T b)"), "needs State combine(State earlier, State later) const"),
        (changed("State = T", "State = Array<char, 129>"), "State has at most 128 bytes"),
        (changed("};", "T start;};"), "data members needs a value"),
    ],
    ids=["expression", "line", "concept", "size", "member"],
)
def test_a_mistake_is_shown_in_few_words(backend, op, shown):
    with pytest.raises(mf.CompileError, match=re.escape(shown)) as caught:
        mf.reduce(op, backend.put(X))
    assert len(str(caught.value).splitlines()) <= 3
    assert "error" in caught.value.log


@marks.on("numpy")
@pytest.mark.parametrize(
    ("variable", "message"), [("PATH", "none of c.., g.., clang.. is"), ("CXX", "CXX names")]
)
def test_a_missing_compiler_is_named(backend, monkeypatch, tmp_path, variable, message):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(RuntimeError, match=f"needs a C..20 compiler, but {message}"):
        mf.reduce(mf.Operator("a * b", "1"), X)


@marks.on("numpy")
def test_each_mistake_in_a_cpp_call_is_one_error(backend):
    program = f"""
        #include <monofold/monofold.hpp>
        namespace mf = monofold;
        {SUM}
        struct Unfinished : Sum<float> {{ void finish(); }};
        void calls(mf::View<float> x, mf::InputView untyped) {{
          mf::reduce(mf::Cpu{{}}, Unfinished{{}}, x, 0, x);
          mf::scan(mf::Cpu{{}}, [](float a, float b) {{ return a + b; }}, x, 0, x);
          mf::reduce(mf::Cpu{{}}, Sum<float>{{}}, untyped, 0, x);
          mf::reduce(mf::Cpu{{}}, Sum<float>{{}}, std::tuple(x, x), 0, x);
          mf::reduce(mf::Cuda{{}}, Sum<float>{{}}, x, 0, x);
        }}"""
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{REPOSITORY}/include", "-xc++", "-"]
    log = subprocess.run(command, input=program, capture_output=True, text=True).stderr
    errors = re.findall("error: .*", log)
    causes = ["Output finish(", "monoid(", "View<T>", "each field", "that nvcc compiles"]
    assert [sum(cause in error for error in errors) for cause in causes] == [1] * len(errors), log


@marks.on("numpy")
def test_another_process_loads_the_operator_from_disk(backend, tmp_path):
    program = """if True:
        import monofold as mf, subprocess
        commands = []
        run = subprocess.run
        subprocess.run = lambda words, **options: commands.append(words) or run(words, **options)
        print(mf.reduce(mf.Operator("a | b", "0"), [1, 4]), sum("-shared" in c for c in commands))
    """
    printed = [run_python("-c", program, MONOFOLD_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert printed == ["5 1", "5 0"]


@marks.on("numpy")
@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: mf.Operator(max, "0"), TypeError, "combine must be C.. in a string"),
        (lambda: mf.Operator("a + b", " "), ValueError, "identity must be C"),
        (lambda: mf.Operator.from_source("int x;"), ValueError, "defines no struct"),
        (lambda: changed("};", ""), mf.CompileError, "1 more of {"),
        (lambda: changed("", "", name="a b"), ValueError, "name takes C.. names"),
        (lambda: changed("", "", outputs=["a", "a"]), ValueError, "outputs cannot name"),
        (lambda: BID.with_parameters(price=1), TypeError, "Bid has no parameter price"),
        (lambda: BID.with_parameters(least_raise="1"), TypeError, "must be a number"),
        (lambda: mf.reduce(BID.with_parameters(least_raise=1j), (X, X)), TypeError, "is given 1j"),
        (lambda: mf.reduce(NORM, (X,) * 5), ValueError, "takes 1 to 4 arrays"),
        (lambda: mf.reduce(NORM, (X, X)), ValueError, "takes 1 array, but x has 2"),
        (lambda: mf.reduce(BID, (X, X[:2])), ValueError, r"x\[1\] of shape \(2,\) do not"),
        (lambda: mf.reduce(NORM, X, out=np.zeros(())), TypeError, "out has dtype float64"),
        (lambda: mf.reduce(own.Hashes(3, "uint8").op, X), TypeError, "Hashes takes uint32"),
        (
            lambda: mf.reduce((own.Hashes(8, "uint64").op, NORM), np.uint32(X)),
            ValueError,
            "states of 132 bytes in all",
        ),
    ],
)
def test_a_wrong_use(backend, use, error, message):
    with pytest.raises(error, match=message):
        use()


@marks.on("numpy", "torch-cpu", "jax-cpu", "cupy", "torch-cuda", "jax-cuda")
def test_check_passes_a_sum_that_rounds(backend):
    assert NORM.check(backend.put(inputs.values((50, 40)))) is None
    with pytest.raises(ValueError, match="not associative"):
        NORM.check(backend.put(inputs.values((50, 40))), tolerance=0)


@marks.on("numpy")
def test_check_passes_the_examples(backend):
    x = inputs.values(500)
    gaps = np.where(x > 0, x, np.nan)
    samples = {LATEST: gaps, ARGMAX_MARGIN: gaps, MATRIX_PRODUCT: (x, -x, x[::-1], np.float32(1))}
    assert [op.check(sample) for op, sample in samples.items()] == [None] * 3


@marks.on("numpy")
@pytest.mark.parametrize(
    ("op", "sample", "example"),
    [
        (
            mf.Operator("max(a, b)", "0"),
            [2, -3, 1, 5],
            "identity changes a result.\n  a is the state of [-3], from index 1\n"
            "  finish(a) = -3\n  finish(combine(identity, a)) = 0",
        ),
        (
            mf.Operator("abs(a - b)", "0"),
            [1, 2, 4],
            "c is the state of [4], from index 2\n  finish(combine(combine(a, b), c)) = 3\n"
            "  finish(combine(a, combine(b, c))) = 1",
        ),
        (
            mf.Operator("a ? a : b", "0", any_order=True),
            [1, 2, 3],
            "finish(combine(a, b)) = 1\n  finish(combine(b, a)) = 2",
        ),
    ],
    ids=["identity", "associativity", "order"],
)
def test_check_shows_a_counter_example(backend, op, sample, example):
    with pytest.raises(ValueError, match=re.escape(example)):
        op.check(sample)


@marks.on("numpy")
def test_a_counter_example_names_its_place_in_the_sample(backend):
    with pytest.raises(ValueError, match=r"state of \[-1.0\], from index 5"):
        mf.Operator("max(a, b)", "0").check([1.0, 2, 3, 4, 5, -1])
    with pytest.raises(ValueError, match="identity changes a result"):
        mf.Operator("a + b", "1").check(np.float32([1e4, 2e4, 3e4]))


@marks.on("numpy")
def test_an_identity_that_is_no_state_is_shown(backend):
    with pytest.raises(mf.CompileError, match=r"identity:\s+nullptr"):
        mf.reduce(mf.Operator("a + b", "nullptr"), np.ones(2))
