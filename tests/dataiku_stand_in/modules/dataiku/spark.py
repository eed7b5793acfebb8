from . import RECIPE

assert RECIPE["type"] == "pyspark", "Only a PySpark recipe has Spark."


def get_dataframe(context, dataset):
    return context.createDataFrame(dataset.get_dataframe(infer_with_pandas=False))


def write_with_schema(dataset, frame):
    dataset.write_with_schema(frame.toPandas())
