"""The queue, and the loop in which a worker consumes it.

The queue holds one step of a plan at a time. The step's blocks are dealt out in consecutive ranges, one to each
worker's *lane*, so that a worker meets the same rows in every pass and finds them in its cache. A worker claims
blocks from the front of its own lane, then from the back of the others. Whoever finishes a step's last block
offers the next step. So no worker waits for Python, nor for a thread that has claimed nothing.

**Ordering.** Lanes, `ASLEEP`, `UNFINISHED` and the four words of the first line are sequentially consistent atomics.
The other words, and all that jobs read and write, are plain memory.

1. One thread at a time offers a step: the owner while no plan runs, or else the one whose report brought
   `UNFINISHED` to zero. Every job's writes come before its report, and so before the next offer.
2. An offer writes the step's plain words and `UNFINISHED` before any lane. A worker reads those words only after it
   has claimed a block and before it reports it. The step cannot end in between, so they are that block's. This also
   makes a late claim harmless: if a lane holds again what a slow worker once read, the claim is of the present step.
3. A step ends only when all lanes are empty, and an offer writes only the lanes that get blocks. So once it has
   written the last of those, when the step may end at any moment, it touches nothing that the next offer writes.
4. A worker reads `OFFERS` before it looks for blocks, and sleeps only if that is unchanged after it has set `ASLEEP`.
   An offer of several blocks, the end of a plan and closing each raise `OFFERS` before they read `ASLEEP`. So one of
   the two sees the other. Whoever clears `ASLEEP` for a sleeper releases its lock, exactly once.
5. An offer wakes only a few sleepers, and each of those a few more. Progress does not depend on them, for the
   thread that offered goes on to claim from every lane, or is the owner and soon comes back to.
6. A worker reads `CLOSED` before each claim, so after closing it runs at most one more block, and may offer the next
   step. The owner therefore joins the threads before it lets go of a lock, the plan or any job's memory.
"""

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.queue.jobs import IN_PYTHON, STOP, call
from kmeans_engine.kernels.queue.system import acquire, add, exchange, now, read, release, replace, word_at
from kmeans_engine.runtime.types import Array

LINE = 16
"""Words that different threads write lie this far apart, which is two cache lines."""

OFFERS, RUNNING, CLOSED, OTHERS = range(4)
"""How often the queue has changed, whether a plan runs, whether it is closed, and the workers besides the owner."""

UNFINISHED = LINE
PLAN, STEPS, REPEATS, STEP, JOB, FIRST, DECIDES, SKIP = range(2 * LINE, 2 * LINE + 8)
LANE, ASLEEP, LOCK = range(3 * LINE, 3 * LINE + 3)
"""Those of worker 0, the owner. Each further worker's lie one line on."""

ENDED, PAUSED = -1, -2
"""What `work` returns in place of a block: the plan is done or the queue closed; the owner's time is up."""

OWNER = 0
_SPIN_NANOSECONDS = 100_000  # about what it costs to fall asleep and be woken
_WOKEN_AT_ONCE = 2
_FRONT = 1 << 32  # a lane is its first block times this, plus the block after its last


def new_queue(workers: int) -> Array:
    """A queue for the owner alone, with room for this many workers."""
    return np.zeros((3 + workers) * LINE, np.int64)


@kernel
def enrol(
    queue: Array,  # updated
    worker: int,  # read
    lock: int,  # updated: the address of a lock that nobody holds
) -> None:
    """For the owner: give the next worker, first itself, a new lock to sleep on.

    A plan may be running. An offer that has not seen the new worker only leaves its lane empty."""
    acquire(lock, 0)
    queue[LOCK + worker * LINE] = lock
    exchange(queue, OTHERS, worker)


@kernel
def begin(
    queue: Array,  # updated
    plan: Array,  # read until the plan ends: steps x 4, each row a `Step` of at least one block
    repeats: bool,  # read
    patience: int,  # read: nanoseconds
) -> int:
    """For the owner: offer a plan's first step, and then `work`."""
    queue[PLAN] = plan.ctypes.data
    queue[STEPS] = len(plan)
    queue[REPEATS] = repeats
    exchange(queue, RUNNING, 1)
    _offer(queue, signed(0), signed(OWNER))
    return work(queue, signed(OWNER), signed(0), patience)


@kernel
def work(
    queue: Array,  # updated
    worker: int,  # read
    finished: int,  # read: how many blocks this worker has yet to report
    patience: int,  # read: nanoseconds
) -> int:
    """Run blocks until one is for Python, whose number is returned. Having run it, pass `finished=1`.

    The owner also returns when the plan ends, or after `patience` nanoseconds; the others when the queue closes.
    """
    deadline = now() + patience
    while True:
        if finished and add(queue, UNFINISHED, -finished) == finished:
            _offer_next(queue, worker)
        finished = 0
        offers = read(queue, OFFERS)
        if read(queue, CLOSED) or (worker == OWNER and not read(queue, RUNNING)):
            return ENDED
        if worker == OWNER and now() > deadline:
            return PAUSED
        while not read(queue, CLOSED):
            block = _claim(queue, worker)
            if block < 0:
                break
            if queue[JOB] == IN_PYTHON:
                return queue[FIRST] + block
            answer = call(queue[JOB], queue[FIRST] + block, worker)
            if queue[DECIDES]:
                queue[SKIP] = answer
            finished += 1
            if worker == OWNER and now() > deadline:
                break
        if not finished:
            _wait(queue, worker, offers, deadline)


@kernel
def close(
    queue: Array,  # updated
) -> None:
    """Stop the claiming of blocks, and wake every worker so that it returns."""
    exchange(queue, CLOSED, 1)
    add(queue, OFFERS, 1)
    _wake(queue, signed(0), _workers(queue), _workers(queue))


@inlined
def _workers(queue: Array) -> int:
    return 1 + read(queue, OTHERS)


@inlined
def _offer_next(queue: Array, worker: int) -> None:
    step = queue[STEP] + 1 + queue[SKIP]
    if queue[SKIP] != STOP and (step < queue[STEPS] or queue[REPEATS]):
        _offer(queue, step % queue[STEPS], worker)
    else:
        exchange(queue, RUNNING, 0)
        add(queue, OFFERS, 1)
        _wake(queue, signed(OWNER), signed(1), signed(1))


@inlined
def _offer(queue: Array, step: int, worker: int) -> None:
    """A lone block goes to the lane of the worker that offers it, and disturbs no other."""
    workers = _workers(queue)
    count = word_at(queue[PLAN], 4 * step + 1)
    queue[STEP] = step
    queue[JOB] = word_at(queue[PLAN], 4 * step)
    queue[FIRST] = word_at(queue[PLAN], 4 * step + 2)
    queue[DECIDES] = word_at(queue[PLAN], 4 * step + 3)
    queue[SKIP] = 0
    exchange(queue, UNFINISHED, count)
    if count == 1:
        exchange(queue, LANE + worker * LINE, 1)
        return
    for other in range(workers):
        first = -(-count * other // workers)
        stop = -(-count * (other + 1) // workers)
        if first < stop:
            exchange(queue, LANE + other * LINE, first * _FRONT + stop)
    add(queue, OFFERS, 1)
    _wake(queue, signed(0), workers, signed(_WOKEN_AT_ONCE))


@inlined
def _claim(queue: Array, worker: int) -> int:
    """A block of the present step that no other worker will get, or -1."""
    workers = _workers(queue)
    other = worker
    for _ in range(workers):
        at = LANE + other * LINE
        while True:
            lane = read(queue, at)
            first, stop = lane >> 32, lane & (_FRONT - 1)
            if first >= stop:
                break
            if replace(queue, at, lane, lane + _FRONT if other == worker else lane - 1):
                return first if other == worker else stop - 1
        other = other + 1 if other + 1 < workers else 0
    return -1


@inlined
def _wait(queue: Array, worker: int, offers: int, deadline: int) -> None:
    """Spin, then sleep, until `OFFERS` changes or the owner's deadline comes."""
    drowsy = now() + _SPIN_NANOSECONDS
    while now() < drowsy:
        if read(queue, OFFERS) != offers:
            return
    lock = queue[LOCK + worker * LINE]
    microseconds = max(0, deadline - now()) // 1000 if worker == OWNER else -1
    exchange(queue, ASLEEP + worker * LINE, 1)
    woken = read(queue, OFFERS) == offers and acquire(lock, microseconds)
    if not woken and not exchange(queue, ASLEEP + worker * LINE, 0):
        woken = acquire(lock, -1)  # another thread has cleared the flag, and is about to release the lock
    if woken and read(queue, UNFINISHED) > 1:
        _wake(queue, signed(0), _workers(queue), signed(_WOKEN_AT_ONCE))


@inlined
def _wake(queue: Array, first: int, stop: int, most: int) -> None:
    for worker in range(first, stop):
        if most and read(queue, ASLEEP + worker * LINE) and exchange(queue, ASLEEP + worker * LINE, 0):
            release(queue[LOCK + worker * LINE])
            most -= 1
