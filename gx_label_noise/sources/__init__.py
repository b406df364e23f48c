"""Where rows come from: DataFrames, files, SQL and Spark."""
