"""
Stream Parquet files under a memory cap
=======================================

``partial_fit`` keeps only the labelled rows, so it can go through more data than fits in memory.
Here the files hold over three times the cap of 32 MB, and the example fails if it exceeds the cap.
"""

# %%
# Write twelve files of transactions. The fraud team is played by a noisy linear rule.
import tempfile
import tracemalloc
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from skactive import AgnosticSelectiveSampler
from skactive.plot import LabelRateDisplay

MB = 1e6
CAP = 32 * MB
rng = np.random.default_rng(0)
weights = rng.normal(size=10)


def transactions(n_rows):
    return pd.DataFrame(rng.normal(size=(n_rows, len(weights)))).add_prefix("x")


def ask_fraud_team(rows):
    risk = rows.to_numpy() @ weights + rng.normal(scale=0.2, size=len(rows))
    return np.where(risk > 2, "fraud", "fine")


folder = tempfile.TemporaryDirectory()
files = [Path(folder.name) / f"month-{month}.parquet" for month in range(1, 13)]
for file in files:
    transactions(110_000).to_parquet(file, row_group_size=22_000, use_dictionary=False)
on_disk = sum(file.stat().st_size for file in files)

# %%
# Read one row group at a time. The cap is on what the job allocates, beyond the interpreter and
# its libraries: ``tracemalloc`` sees Python and NumPy, and Arrow reports its own peak.


def chunks():
    for file in files:
        with pq.ParquetFile(file) as reader:
            for group in range(reader.num_row_groups):
                yield reader.read_row_group(group, use_threads=False).to_pandas()


model = AgnosticSelectiveSampler(oracle=ask_fraud_team, random_state=0)
n_rows, n_queries = [], []
tracemalloc.start()
for chunk in chunks():
    model.partial_fit(chunk)  # model.transduction_ now labels this chunk
    n_rows.append(len(chunk))
    n_queries.append(model.n_queries_)
peak = tracemalloc.get_traced_memory()[1] + pa.default_memory_pool().max_memory()
tracemalloc.stop()
folder.cleanup()

print(f"Files: {on_disk / MB:.0f} MB. Cap: {CAP / MB:.0f} MB. Peak: {peak / MB:.0f} MB.")
if not peak < CAP < on_disk / 3:
    raise RuntimeError("The job must stay under the cap, on files over three times as large.")

# %%
# The share of rows asked for falls as the stream goes on.
test = transactions(20_000)
print(f"Asked for {model.n_queries_:,} of {sum(n_rows):,} rows.")
print(f"Accuracy on new rows: {model.score(test, ask_fraud_team(test)):.3f}")
LabelRateDisplay(n_seen=np.cumsum(n_rows), n_queries=n_queries).plot()
plt.show()
