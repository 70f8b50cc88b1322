"""The checks on groups of 1, 2, 3 and 5 processes over Gloo. Takes a back end and a folder."""

import datetime
import sys

import torch.distributed as dist
import torch.multiprocessing
from support import backends, ranks

PROCESSES = 5


def run(rank, name, folder):
    timeout = datetime.timedelta(seconds=ranks.HANG_SECONDS)
    dist.init_process_group("gloo", f"file://{folder}/store", timeout, PROCESSES, rank)
    # The last ranks make a group, so that their numbers in it are not those in the world.
    groups = [dist.new_group(list(range(PROCESSES - size, PROCESSES))) for size in (1, 2, 3)]
    # The caller's own message is under way meanwhile.
    own = torch.tensor([7 if rank == 0 else 0])
    pending = dist.irecv(own, 0) if rank == 1 else None
    for group in [*groups, dist.group.WORLD]:
        if dist.get_rank(group) >= 0:
            me = ranks.Rank(group, dist.get_rank(group), group.size(), backends.load(name))
            for check in (ranks.check_vectors, ranks.check_axes, ranks.check_errors):
                check(me)
    if rank == 0:
        dist.send(own, 1)
    if pending:
        pending.wait()
        assert own == 7
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    # Forking saves importing PyTorch in each.
    torch.multiprocessing.start_processes(run, tuple(sys.argv[1:]), PROCESSES, start_method="fork")
    print(f"{PROCESSES} ranks")
