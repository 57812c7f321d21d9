import sys

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import treeio
from tests.corpus import case
from tests.programs import program
from tests.tables.models import nameless, table, trained

ROWS = table(300, seed=3).reset_index(names="id")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql")
    program("java")
    folder = str(tmp_path_factory.mktemp("spark"))
    settings = {
        "spark.master": "local[1]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.local.dir": folder,
        "spark.sql.warehouse.dir": folder,
        "spark.sql.execution.arrow.maxRecordsPerBatch": "64",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with sql.SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


def test_spark_scores_every_row_as_the_library_does(spark):
    from treeio.spark import predict

    own, model = trained("xgboost")
    rows = ROWS.astype({"city": "str", "plan": "Int64"}).assign(**{"a.b": 1})
    frame = spark.createDataFrame(rows[rows.columns[::-1]]).repartition(2)
    scored = predict(model, frame).toPandas().sort_values("id")
    assert list(scored) == [*frame.columns, "prediction"]
    assert_array_equal(scored["prediction"].to_numpy(), own(ROWS.drop(columns="id")), strict=True)

    with pytest.raises(treeio.InputError, match="no column 'age'"):
        predict(model, frame.drop("age"))
    with pytest.raises(treeio.InputError, match="'prediction' already"):
        predict(model, frame.withColumnRenamed("id", "Prediction"))
    with pytest.raises(Exception, match="unseen in training: column 'city' has 'Rome'"):
        predict(model, frame.replace("Lima", "Rome"), unseen="error").collect()

    golden = case("lightgbm", "2.2.3-multiclass")
    model, rows = golden.load(), golden.rows()
    frame = spark.createDataFrame(pd.DataFrame(rows, columns=model.feature_names).reset_index(names="id"))
    scored = predict(model, frame, margin=True, rounds=2, keep=["id"]).toPandas().sort_values("id")
    assert list(scored) == ["id", "prediction_0", "prediction_1", "prediction_2"]
    assert_array_equal(scored.iloc[:, 1:], model.predict(rows, margin=True, rounds=2))

    rows, model = nameless()
    frame = spark.createDataFrame(pd.DataFrame(rows).add_prefix("f").iloc[:, ::-1])
    assert_array_equal(predict(model, frame, keep=[]).toPandas()["prediction"], model.predict(rows))


def test_the_dask_recipe():
    distributed, dd = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    own, model = trained("lightgbm")

    def score(partition, model):
        return partition.assign(prediction=model.predict(partition, threads=1))

    settings = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 2}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        frame = dd.from_pandas(ROWS, npartitions=4)
        shipped = client.scatter(model, broadcast=True)
        scored = frame.map_partitions(score, shipped, meta=score(frame.head(0), model)).compute()
    assert_array_equal(scored["prediction"], own(ROWS.drop(columns="id")))
