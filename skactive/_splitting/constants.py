"""The splitting learner's tuned values. benchmarks/constants.py halves and doubles each."""

# A round asks for this share of the labels so far.
GROWTH = 0.2
# Doubt halves over this share of the rows, those nearest to the boundary.
BAND = 0.05
# How much of a candidate's doubt comes from the plausible models' vote, and not from its rank.
VOTE_SHARE = 0.3
# How far crowds of alike candidates are discounted: at 0 they draw every question, at 1 none extra.
CROWD_DISCOUNT = 0.7
# The variance of a label, against 1 for a bend: one answer does not pin its neighbours.
LABEL_NOISE = 0.5
# The spread of a version space overstates how far its model is from the best one, because most
# labels lie where they are hardest to predict. This is for each unit of delta's normal quantile.
SPREAD = 0.105
# Towards the fewest labels for a stop, a random row counts as this much of a chosen one.
RANDOM_ROW_WORTH = 0.25
# Beside rows that are paid for already, the doubt at the others counts this much.
UNPAID_DOUBT = 0.05
