"""The probe's kernels, and their answers. Every value is an integer that its type holds exactly, so none is rounded."""

from __future__ import annotations

THREADS = 256
WORD = 0xFFFFFFFF
CHAINS, PAIRS = 8, 8
FLOPS_PER_ROUND = CHAINS * PAIRS * 2 * 2
# With these, two fused multiply-adds take x to PIVOT - x and then to x + 1, and most of its bits change on the way.
PIVOT = 0x555555

# The driver compiles this text for whichever GPU it has, from Maxwell on.
HEADER = """
.version 6.0
.target sm_50
.address_size 64
"""

# Mixes integer, single and double precision work, passes the result through shared memory, and notes its SM.
# No block leaves before all have arrived. So a grid that just fills the GPU must occupy every SM, wherever the
# scheduler puts each block. Nothing promises that they all start, so the wait is bounded.
KNOWN = f"""
.visible .entry known(.param .u64 p_out, .param .u64 p_places, .param .u64 p_arrived,
                      .param .u32 p_rounds, .param .u32 p_patience)
{{
    .reg .pred p;
    .reg .u32 thread, block, blocks, left, x, a, b, slots;
    .reg .u64 base, offset, wide;
    .reg .f32 fa, fb;
    .reg .f64 d;
    .shared .align 4 .b8 exchange[{4 * THREADS}];

    mov.u32 thread, %tid.x;
    mov.u32 block, %ctaid.x;
    mov.u32 blocks, %nctaid.x;
    ld.param.u32 left, [p_rounds];
    mov.u32 x, thread;
MIX:
    mad.lo.u32 x, x, 1664525, 1013904223;
    shr.u32 a, x, 15;
    xor.b32 x, x, a;
    and.b32 a, x, 4095;
    shr.u32 b, x, 20;
    cvt.rn.f32.u32 fa, a;
    cvt.rn.f32.u32 fb, b;
    fma.rn.f32 fa, fa, fb, fa;
    cvt.rzi.u32.f32 a, fa;
    add.u32 x, x, a;
    shr.u32 a, x, 6;
    cvt.rn.f64.u32 d, a;
    fma.rn.f64 d, d, d, d;
    cvt.rzi.u64.f64 wide, d;
    shr.u64 wide, wide, 20;
    cvt.u32.u64 a, wide;
    xor.b32 x, x, a;
    sub.u32 left, left, 1;
    setp.ne.u32 p, left, 0;
    @p bra MIX;

    mov.u32 slots, exchange;
    mad.lo.u32 a, thread, 4, slots;
    st.shared.u32 [a], x;
    setp.ne.u32 p, thread, 0;
    @p bra MEET;

    ld.param.u64 base, [p_places];
    cvta.to.global.u64 base, base;
    mul.wide.u32 offset, block, 4;
    add.u64 base, base, offset;
    mov.u32 a, %smid;
    st.global.u32 [base], a;
    ld.param.u64 base, [p_arrived];
    cvta.to.global.u64 base, base;
    atom.global.add.u32 a, [base], 1;
    ld.param.u32 left, [p_patience];
WAIT:
    ld.volatile.global.u32 a, [base];
    setp.ge.u32 p, a, blocks;
    @p bra MEET;
    sub.u32 left, left, 1;
    setp.ne.u32 p, left, 0;
    @p bra WAIT;
MEET:
    bar.sync 0;
    xor.b32 a, thread, {THREADS - 1};
    mad.lo.u32 a, a, 4, slots;
    ld.shared.u32 b, [a];
    mad.lo.u32 x, x, 3, b;
    mad.lo.u32 a, block, {THREADS}, thread;
    ld.param.u64 base, [p_out];
    cvta.to.global.u64 base, base;
    mul.wide.u32 offset, a, 4;
    add.u64 base, base, offset;
    st.global.u32 [base], x;
    ret;
}}
"""


def _each_chain(line: str) -> str:
    return "".join(f"    {line.format(chain)}\n" for chain in range(CHAINS))


_PAIR = _each_chain("fma.rn.f32 x{0}, x{0}, sign, there;") + _each_chain("fma.rn.f32 x{0}, x{0}, sign, back;")
# The factors are parameters, so that the compiler cannot simplify the work. Each launch adds to the output, so that
# one reading checks a whole queue of launches.
ARITHMETIC = f"""
.visible .entry arithmetic(.param .u64 p_out, .param .u32 p_rounds,
                           .param .f32 p_sign, .param .f32 p_there, .param .f32 p_back)
{{
    .reg .pred p;
    .reg .u32 thread, left, a, total;
    .reg .u64 base, offset;
    .reg .f32 sign, there, back, x<{CHAINS}>;

    mov.u32 thread, %tid.x;
    ld.param.u32 left, [p_rounds];
    ld.param.f32 sign, [p_sign];
    ld.param.f32 there, [p_there];
    ld.param.f32 back, [p_back];
{_each_chain(f"mad.lo.u32 a, thread, {CHAINS}, {{0}}; cvt.rn.f32.u32 x{{0}}, a;")}
ROUND:
{_PAIR * PAIRS}
    sub.u32 left, left, 1;
    setp.ne.u32 p, left, 0;
    @p bra ROUND;

    mov.u32 a, %ctaid.x;
    mad.lo.u32 a, a, {THREADS}, thread;
    ld.param.u64 base, [p_out];
    cvta.to.global.u64 base, base;
    mul.wide.u32 offset, a, 4;
    add.u64 base, base, offset;
    ld.global.u32 total, [base];
{_each_chain("cvt.rzi.u32.f32 a, x{0}; add.u32 total, total, a;")}
    st.global.u32 [base], total;
    ret;
}}
"""


def _over_words(name: str, more_parameters: str, body: str) -> str:
    """Return a kernel that visits each word of a buffer, whose right `value` is index * factor + start."""
    return f"""
.visible .entry {name}(.param .u64 p_buffer, .param .u32 p_words, .param .u32 p_factor, .param .u32 p_start\
{more_parameters})
{{
    .reg .pred p;
    .reg .u32 index, stride, words, factor, start, value, a;
    .reg .u64 base, place;

    ld.param.u64 base, [p_buffer];
    cvta.to.global.u64 base, base;
    ld.param.u32 words, [p_words];
    ld.param.u32 factor, [p_factor];
    ld.param.u32 start, [p_start];
    mov.u32 index, %tid.x;
    mov.u32 a, %ctaid.x;
    mad.lo.u32 index, a, {THREADS}, index;
    mov.u32 stride, %nctaid.x;
    mul.lo.u32 stride, stride, {THREADS};
VISIT:
    setp.ge.u32 p, index, words;
    @p bra DONE;
    mul.wide.u32 place, index, 4;
    add.u64 place, base, place;
    mad.lo.u32 value, index, factor, start;{body}
    add.u32 index, index, stride;
    bra VISIT;
DONE:
    ret;
}}
"""


FILL = _over_words("fill", "", "\n    st.global.u32 [place], value;")
# The report is two words: the count of wrong words, and every bit that was wrong in one.
CHECK = _over_words(
    "check",
    ", .param .u64 p_report",
    """
    ld.global.u32 a, [place];
    xor.b32 value, value, a;
    setp.eq.u32 p, value, 0;
    @p bra SOUND;
    ld.param.u64 place, [p_report];
    cvta.to.global.u64 place, place;
    atom.global.add.u32 a, [place], 1;
    atom.global.or.b32 a, [place+4], value;
SOUND:""",
)
PTX = HEADER + KNOWN + ARITHMETIC + FILL + CHECK


def known_answers(rounds: int) -> list[int]:
    """Return what each thread of a block writes."""
    mixed = []
    for x in range(THREADS):
        for _round in range(rounds):
            x = (x * 1664525 + 1013904223) & WORD
            x ^= x >> 15
            x = (x + (x & 4095) * ((x >> 20) + 1)) & WORD  # The product is below 2**24.
            x ^= (x >> 6) * ((x >> 6) + 1) >> 20  # And this one below 2**52.
        mixed.append(x)
    return [(3 * own + other) & WORD for own, other in zip(mixed, reversed(mixed))]


def arithmetic_answers(rounds: int, launches: int) -> list[int]:
    """The same for that many launches on zeroed output. For a million rounds, each value stays below 2**24."""
    each = (CHAINS * (thread * CHAINS + PAIRS * rounds) + sum(range(CHAINS)) for thread in range(THREADS))
    return [(launches * total) & WORD for total in each]
