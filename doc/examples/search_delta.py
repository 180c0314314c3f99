"""
Tune delta in a Pipeline, without labels
========================================

``GridSearchCV`` compares values of ``delta`` on a pool that has no labels. The candidates and the
scorer share their answers, so each row is paid for at most once.
"""

# %%
# Three synthetic classes stand in for your data, and a look-up for your expert.
import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler

from skactive import AgnosticSelectiveSampler
from skactive.model_selection import fewest_labels, label_cost_scorer, n_queries_scorer
from skactive.pipeline import Pipeline
from skactive.plot import TradeoffDisplay

X, truth = make_classification(
    6000, 30, n_informative=12, n_classes=3, n_clusters_per_class=1, class_sep=2, random_state=0
)
expert = dict(zip(map(bytes, X), truth, strict=True))
paid_for = []


def ask_expert(rows):
    paid_for.extend(rows)
    return [expert[bytes(row)] for row in rows]


learner = AgnosticSelectiveSampler(oracle=ask_expert, random_state=0)
search = GridSearchCV(
    Pipeline([("scale", StandardScaler()), ("learn", learner)]),
    {"learn__delta": [0.01, 0.05, 0.2, 0.4]},
    scoring={"accuracy": label_cost_scorer(0, n_samples=200), "n_queries": n_queries_scorer},
    refit=fewest_labels(0.005),
    cv=KFold(3, shuffle=True, random_state=0),
).fit(X)

print(f"Chosen: {search.best_params_}")
print(f"The whole search cost {len(paid_for)} labels, of {len(X)} rows.")

# %%
# A few hundred test rows cannot resolve small differences in accuracy.
TradeoffDisplay.from_estimator(search)
plt.show()
