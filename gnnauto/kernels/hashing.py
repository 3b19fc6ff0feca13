"""The constants of the counter-based hash that draws dropout masks.

A mask is a pure function of (seed, counter), so the backward pass draws it again instead of
storing it, and neither the thread count nor the choice of implementation changes it. The mixing
steps are Chris Wellons's public-domain ``lowbias32``. All arithmetic wraps at 32 bits.
"""

COUNTER_STEP = 0x9E3779B1 - 2**32
MIX_STEPS = ((16, 0x7FEB352D), (15, 0x846CA68B - 2**32))  # (shift, multiplier)
DRAW_BITS = 24  # the top bits of the hash; a value is kept when they reach rate × 2^24
