"""Uses the thread pool, forks, and uses it in the child and again in the parent."""

import os
import signal

import monofold as mf
from support import backends
from support.jobs import NAMES, Job

mf.set_num_threads(4)
jobs = [Job(name, backends.load("numpy"), length=1 << 20) for name in NAMES]


def run_jobs():
    for job in jobs:
        job.check(job.run(job.input()))


run_jobs()
child = os.fork()
if child == 0:
    signal.alarm(60)  # A child that hangs must not outlive the test.
    run_jobs()
else:
    run_jobs()
    print("child ended with", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
