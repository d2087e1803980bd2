"""The probe's own checks, run on its PTX by an interpreter."""

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import kernels, steps
from ptx_machine import Machine, as_type

# More than two strides of the grid, and no multiple of it.
WORDS = 1100


@pytest.fixture
def bench(monkeypatch):
    def make(sms=(0, 5), room=1, blocks=2, rounds=2, ptx=kernels.PTX):
        for name, value in {"BUFFER": 4 * WORDS, "KNOWN_ROUNDS": rounds, "ARITHMETIC_ROUNDS": 2, "PATIENCE": 9}.items():
            monkeypatch.setattr(steps, name, value)
        return steps.Bench(Machine(ptx, sms, room, blocks, kernels.THREADS))

    return make


def test_the_known_answer_is_what_the_ptx_computes(bench):
    assert bench(sms=[3], blocks=1, rounds=steps.KNOWN_ROUNDS).known() == {3}


def test_a_scheduler_that_packs_blocks_must_still_use_every_sm(bench):
    shape = {"sms": (0, 1, 7), "room": 2, "blocks": 6}
    assert bench(**shape).known() == {0, 1, 7}
    assert bench(**shape, ptx=kernels.PTX.replace("@p bra WAIT;", "")).known() == {0}


def test_blocks_that_cannot_all_start_do_not_wait_for_ever(bench):
    assert bench(sms=[0], blocks=2).known() == {0}


@pytest.mark.parametrize(("unit", "bit"), [("xor.b32", 1 << 30), ("fma.f32", 1), ("fma.f64", 1 << 20)])
def test_one_wrong_bit_in_one_instruction_names_its_sm(bench, unit, bit):
    tested, flips = bench(), [bit]
    tested.gpu.tamper = lambda sm, name, value: value ^ flips.pop() if flips and (sm, name) == (5, unit) else value
    with pytest.raises(steps.Wrong, match="On SM 5,"):
        tested.known()


def test_arithmetic_does_the_work_that_is_counted(bench):
    tested, done = bench(), []
    tested.gpu.tamper = lambda sm, name, value: done.append(name) or value
    tested.arithmetic(1)
    assert 2 * done.count("fma.f32") == 2 * kernels.THREADS * steps.ARITHMETIC_ROUNDS * kernels.FLOPS_PER_ROUND


def test_a_mistake_in_the_first_launch_of_a_queue_is_seen(bench):
    tested, flips = bench(blocks=1), [1]
    tested.arithmetic(2)
    tested.gpu.tamper = lambda sm, name, value: value ^ flips.pop() if flips and name == "fma.f32" else value
    with pytest.raises(steps.Wrong, match="Under load"):
        tested.arithmetic(2)


def test_arithmetic_stays_exact_to_its_last_round():
    largest = kernels.THREADS * kernels.CHAINS + kernels.PAIRS * steps.ARITHMETIC_ROUNDS
    assert max(largest, kernels.PIVOT + 1) < 1 << 24
    with pytest.raises(AssertionError, match="rounds"):
        as_type((1 << 24) + 1, "f32")


class FaultyMemory(dict):
    def __init__(self, words, write):
        super().__init__(words)
        self.write = write

    def __setitem__(self, address, value):
        super().__setitem__(*self.write(address, value))


def test_sound_memory_passes_with_every_word_different(bench):
    tested = bench()
    tested.patterns([tested.source, tested.target], [steps.SCATTERED])
    written = {tested.gpu.memory[base + 4 * each] for base in (tested.source, tested.target) for each in range(WORDS)}
    assert len(written) == 2 * WORDS


@pytest.mark.parametrize("stick", [lambda value: value | 1 << 31, lambda value: value & ~(1 << 31)])
def test_a_stuck_bit_in_the_last_word_is_found(bench, stick):
    tested = bench()
    last = tested.source + 4 * (WORDS - 1)
    tested.gpu.memory = FaultyMemory(tested.gpu.memory, lambda at, value: (at, stick(value) if at == last else value))
    with pytest.raises(steps.Wrong, match="1 word wrong, in the bits 0x80000000"):
        tested.patterns([tested.source], [steps.SCATTERED])


def test_two_buffers_in_the_same_memory_are_found(bench):
    tested = bench()
    with pytest.raises(steps.Wrong, match="1,100 words wrong"):
        tested.patterns([tested.source, tested.source], [steps.SCATTERED])
