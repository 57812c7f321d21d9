"""Rebuild the examples from the whole nycflights13 table: python examples/make.py flights.parquet"""

import sys
from pathlib import Path

import lightgbm
import pandas as pd
import xgboost

FEATURES = ["month", "day", "sched_dep_time", "dep_delay", "sched_arr_time", "carrier", "origin", "dest", "distance"]
LABELLED = dict.fromkeys(["carrier", "origin", "dest"], "category")

here = Path(__file__).parent
flights = pd.read_parquet(sys.argv[1]).dropna(subset="arr_delay").astype(LABELLED)
sample = flights.sample(2000, random_state=0).sort_index()
sample[["flight", *FEATURES, "arr_delay"]].convert_dtypes().to_csv(here / "flights.csv", index=False)

training = flights.drop(sample.index)
X, delay = training[FEATURES], training["arr_delay"]
parameters = {"max_depth": 5, "eta": 0.2, "max_cat_threshold": 8}
xgboost.train(parameters, xgboost.DMatrix(X, delay, enable_categorical=True), 60).save_model(here / "delay.json")
parameters = {"objective": "binary", "learning_rate": 0.15, "verbose": -1}
lightgbm.train(parameters, lightgbm.Dataset(X, delay > 15), 60).save_model(here / "late.txt")
