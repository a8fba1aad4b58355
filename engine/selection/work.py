"""What the analyst's work is taken to cost, in seconds. These are assumptions, not timings."""

TILE_SECONDS = 5.0  # to look a tile over
BOX_SECONDS = 2.0
ANSWER_SECONDS = 1.0  # to reject a proposal in a tile, or to answer one on the review page
