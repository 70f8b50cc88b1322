"""Runs PyTorch's own samples of its functions inside `reproducible(strict=True)`.

Arguments: the device, the types with commas between, and the first and the step of the functions.
A sample is either refused or close to plain PyTorch's on the CPU, and any other is printed. The
last line has a hash of each function's inputs, and one of its results and gradients, or "refused".
"""

import hashlib
import itertools
import json
import sys
import warnings

import torch
from monofold.torch import NotReproducibleError, reproducible
from torch.utils._pytree import tree_leaves, tree_map
from torch_opinfo import BASIC, UNWRITTEN, compare, op_db, outcome

# PyTorch leaves their ties open, gives NaN for what is masked, or cancels in 16 bits.
OPEN = ("sort", "argsort", "msort", "topk", "index_put", "scatter", "index_copy")
OPEN += ("masked.prod", "masked.norm", "masked.logsumexp", "logcumsumexp", "nn.functional.conv3d")
OPEN += ("nn.functional.normalize", "histc")
# Their statistics have the type that they have on a GPU.
OPEN += ("native_layer_norm", "native_batch_norm", "_native_batch_norm_legit")
OPEN += ("_batch_norm_with_update",)
# These read memory that is not the tensor's, or are for a GPU alone.
SKIPPED = (*UNWRITTEN, "as_strided", "as_strided_copy", "as_strided_scatter", "to_sparse")


def moved(sample, device):
    def move(x):
        if not torch.is_tensor(x):
            return device if isinstance(x, str) and x == "cpu" else x
        # The generator's last bits depend on the instruction set.
        if x.dtype in (torch.float32, torch.float64) and x.layout == torch.strided:
            x = x.bfloat16().to(x.dtype) * 1.001
        if x.is_complex() and x.layout == torch.strided:
            x = torch.complex(move(x.real), move(x.imag))
        return x.to(device)

    parts = tree_map(move, (sample.input, sample.args, sample.kwargs))
    return type(sample)(parts[0], args=parts[1], kwargs=parts[2])


def on_host(results):
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()  # A sample may ask for a copy that does not wait.
    return [y.cpu() if torch.is_tensor(y) else y for y in results]


def bytes_of(y):
    if not torch.is_tensor(y):
        return repr(y).encode()
    y = y.detach().to_dense().resolve_conj().resolve_neg()
    y = torch.view_as_real(y) if y.is_complex() else y
    if y.is_floating_point():
        y = y.double().masked_fill(y.isnan(), torch.nan)
    return y.numpy().tobytes()


def fails_in_pytorch(*call):
    try:
        outcome(*call)
    except RuntimeError:
        return True
    return False


def digest_of(op, dtype, device):
    of_inputs, digest, is_taken = hashlib.sha256(), hashlib.sha256(), False
    torch.manual_seed(0)
    samples = list(itertools.islice(op.sample_inputs("cpu", dtype), 0, 24, 3))
    for sample, (label, use) in itertools.product(samples, BASIC.items()):
        if "_norm" in op.name and "-0.5" in map(str, (*sample.args, sample.kwargs.get("eps"))):
            continue  # A negative eps is an error.
        try:
            expected = on_host(outcome(use, op, moved(sample, "cpu")))
        except Exception:
            continue
        given = moved(sample, device)
        for x in on_host(tree_leaves((given.input, given.args, given.kwargs))):
            of_inputs.update(
                bytes_of(x) if torch.is_tensor(x) or isinstance(x, float | complex) else b""
            )
        try:
            with reproducible(strict=True):
                actual = on_host(outcome(use, op, given))
            digest.update(b"".join(map(bytes_of, tree_leaves(actual))))
            is_taken = True
            if op.name not in OPEN:
                compare(actual, expected, dtype)
        except NotReproducibleError:
            digest.update(b"refused")
        except Exception as error:
            if fails_in_pytorch(use, op, moved(sample, device)):
                return f"not on {device}", "refused"
            print(op.name, dtype, label, sample.summary(), repr(error)[:300])
    return of_inputs.hexdigest()[:16], digest.hexdigest()[:16] if is_taken else "refused"


def main(device, types, first, step):
    warnings.simplefilter("ignore")
    digests = {}
    for op, name in itertools.product(op_db[int(first) :: int(step)], types.split(",")):
        if op.name not in SKIPPED and op.supports_dtype(getattr(torch, name), "cpu"):
            key = f"{op.name} {op.variant_test_name} {name}"
            digests[key] = digest_of(op, getattr(torch, name), device)
    print(json.dumps(digests))


if __name__ == "__main__":
    main(*sys.argv[1:])
