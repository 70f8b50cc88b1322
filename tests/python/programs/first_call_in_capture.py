"""Makes a job's first call inside a capture, and replays it. Arguments: back end, job."""

import sys

from support import backends, driver
from support.jobs import Job

job = Job(sys.argv[2], backends.load(sys.argv[1]), length=70_001)
x, out = job.input(), job.new_out()
with (
    driver.Stream() as stream,
    driver.Graph(stream, lambda: job.run(x, out=out, stream=stream.handle)) as graph,
):
    for seed in range(2):
        x.allocation.write(job.values(seed))
        graph.launch(stream)
        stream.synchronize()
        job.check(out, seed)
print("replayed")
