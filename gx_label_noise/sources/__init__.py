"""Where rows come from: DataFrames, SQL and Spark."""
