"""A job unlike those that the start-up cache is trained on: a pivot, dates, a regular expression and ORC."""

import os

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

with SparkSession.builder.getOrCreate() as spark:
    visits = spark.range(50_000).select(
        f.date_add(f.lit("2027-01-01"), (f.col("id") % 365).cast("int")).alias("day"),
        f.regexp_extract(f.format_string("/shop/item-%d", f.col("id") % 3), r"item-(\d)", 1).alias("item"),
    )
    path = os.path.abspath("visits")
    visits.groupBy(f.quarter("day").alias("quarter")).pivot("item", ["0", "1", "2"]).count().write.orc(path)
    print("visits:", sum(sum(row[1:]) for row in spark.read.orc(path).collect()))
