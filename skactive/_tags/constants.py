"""The tuned values of the learner for tags. They were chosen on NLU++'s banking rows."""

# A tag with this many examples is half learnt. With fewer, the calibration leans on a prior.
HALF_LEARNT = 4
# The rounds grow by this share of the answers so far.
GROWTH = 0.2
# A round is picked, for variety, from this many times as many of the most doubtful rows.
CANDIDATES_PER_ROW = 10
# Doubt about a tag counts as the number of its examples to this power, so rare tags get their turn.
RARITY_POWER = -0.5
# While a listed tag has no example, this share of each round is drawn at random.
LOOKING_SHARE = 0.1
# A prior shapes the final model if it lowers the held-out loss by this share.
LEAST_PRIOR_GAIN = 0.02
# Each round tests a model that lacks at least this share of the answers. It is that of two rounds.
HELD_OUT_SHARE = 0.28
