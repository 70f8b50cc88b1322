"""Indices and sizes past 32 bits. PyTorch makes and checks these arrays on the GPU."""

import monofold as mf
import pytest
from support import marks

pytestmark = [pytest.mark.huge, marks.on("torch-cuda")]


@pytest.fixture
def torch(backend, gpu_memory):
    gpu_memory(gibibytes=16)
    return backend.torch


def test_a_position_past_2_to_the_31(torch):
    x = torch.zeros(2**31 + 2, dtype=torch.int8, device="cuda")
    x[-1] = 1
    assert mf.argmax(x).item() == 2**31 + 1
    assert [part.item() for part in mf.argmax_margin(x)] == [2**31 + 1, 1]


def test_a_position_and_a_count_past_2_to_the_32(torch):
    x = torch.ones(2**32 + 3, dtype=torch.int8, device="cuda")
    x[-2] = 0
    assert mf.argmin(x).item() == 2**32 + 1
    assert mf.sum(x).item() == 2**32 + 2


def test_rows_and_columns_that_start_past_2_to_the_32(torch):
    side = 2**16 + 1
    x = torch.zeros((side, side), dtype=torch.int8, device="cuda")
    x[-1, -3] = 5
    assert mf.sum(x, axis=1).tolist() == [0] * (side - 1) + [5]
    assert mf.sum(x, axis=0).tolist() == [0] * (side - 3) + [5, 0, 0]
    assert mf.argmax(x, axis=0)[-3].item() == side - 1


def test_a_scan_longer_than_2_to_the_32(torch):
    x = torch.zeros(2**32 + 1, dtype=torch.uint8, device="cuda")
    x[1] = x[-1] = 1
    y = mf.cumsum(x, dtype=torch.uint8)
    assert (y[0].item(), y[-1].item()) == (0, 2)
    assert all((part == 1).all().item() for part in y[1:-1].split(2**30))


def test_one_segment_of_10_to_the_8_among_a_million_single_elements(torch):
    long, singles = 10**8, 500_000
    lengths = torch.ones(2 * singles + 1, dtype=torch.int32, device="cuda")
    lengths[singles] = long
    segments = mf.Segments.from_lengths(lengths)
    x = torch.rand(long + 2 * singles, device="cuda")
    before, middle, after = x.split([singles, long, singles])
    sums = torch.cat([before, mf.sum(middle)[None], after])
    assert torch.equal(mf.segment_reduce("sum", x, segments), sums)
    assert torch.equal(
        mf.segment_scan("sum", x, segments), torch.cat([before, mf.cumsum(middle), after])
    )
    on_cpu = mf.segment_reduce("sum", x.cpu(), mf.Segments.from_lengths(lengths.cpu()))
    assert torch.equal(on_cpu, sums.cpu())


def test_segments_that_start_past_2_to_the_32(torch):
    x = torch.zeros(2**32 + 600, dtype=torch.int8, device="cuda")
    x[[3, 2**32 - 1, 2**32 + 2, -1]] = 1
    offsets = torch.tensor([0, 4, 2**32 + 1, 2**32 + 5, len(x)], device="cuda")
    index, total = mf.segment_reduce(("argmax", "sum"), x, mf.Segments.from_offsets(offsets))
    assert index.tolist() == [3, 2**32 - 1, 2**32 + 2, len(x) - 1]
    assert total.tolist() == [1] * 4
