"""
Move over from modAL or scikit-activeml
=======================================

In both libraries you write the loop and decide when it ends. With modAL:

.. code-block:: python

    from modAL.models import ActiveLearner
    from modAL.uncertainty import margin_sampling

    learner = ActiveLearner(base, margin_sampling, X_training=X_seed, y_training=y_seed)
    for _ in range(15):
        positions, rows = learner.query(pool, n_instances=10)
        learner.teach(rows, ask_expert(rows))
        pool = np.delete(pool, positions, axis=0)

With scikit-activeml:

.. code-block:: python

    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling

    clf = SklearnClassifier(base, classes=range(10))
    strategy = UncertaintySampling(method="margin_sampling")
    for _ in range(15):
        positions = strategy.query(X, y, clf, batch_size=10)  # y is NaN where unlabelled
        y[positions] = ask_expert(X[positions])
    clf.fit(X, y)

.. list-table::
   :header-rows: 1

   * - modAL
     - scikit-activeml
     - skactive
   * - ``X_training``, ``y_training``
     - ``y`` with ``missing_label``
     - ``y`` with None or NaN, or no ``y``
   * - ``n_instances``
     - ``batch_size``
     - ``batch_size``
   * - ``query``, ``teach``
     - ``query``, then assign to ``y``
     - ``fit``, or ``ask`` and ``tell``
   * - ``query_strategy``
     - The strategy's class
     - One of the two learners

Both offer many more query strategies, and regression. skactive has neither.
"""

# %%
# The same job in skactive. As in scikit-activeml, NaN marks the rows without a label.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from skactive import SplittingIndexLearner
from skactive.plot import DiameterDisplay, LabelCurveDisplay

images, digits = load_digits(return_X_y=True)
X, X_test, truth, y_test = train_test_split(images / 16, digits, random_state=0)
y = np.where(np.arange(len(X)) < 20, truth, np.nan)
base = LogisticRegression(C=10, max_iter=1000)


def ask_expert(rows, sample_id):
    return truth[sample_id]


model = SplittingIndexLearner(
    base, oracle=ask_expert, max_queries=150, batch_size=10, random_state=0
)
model.fit(X, y, sample_id=np.arange(len(X)))
print(f"{model.n_queries_} labels, accuracy {model.score(X_test, y_test):.3f}")

# %%
# Or keep your loop. Positions always refer to ``X``, so nothing is deleted from the pool. Without
# ``max_queries``, the loop ends when the plausible models agree.
run = SplittingIndexLearner(base, random_state=0).start(X, y)
while len(positions := run.ask()):
    run.tell(positions, truth[positions])
model = run.finish()
print(f"{model.n_queries_} labels, accuracy {model.score(X_test, y_test):.3f}")
print(model.termination_condition_)

# %%
# Before you move, see on labelled data what the learner gains over random labels.
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
LabelCurveDisplay.from_estimator(
    model, X, truth, budgets=[20, 40, 80, 160], cv=2, random_state=0, ax=left
)
DiameterDisplay.from_estimator(model, ax=right)
plt.show()
