"""Airflow 3: training runs only if yesterday's labels pass. LABELS_FOLDER holds the suite and the days."""

import os
from datetime import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

# The day that has just ended. A manual run has no `ds`, but every run has `run_after`.
DAY = "{{ macros.ds_add(dag_run.run_after | ds, -1) }}"

with DAG("labels", schedule="@daily", start_date=datetime(2026, 1, 1), catchup=False):
    gate = BashOperator(
        task_id="gate",
        bash_command=f"gx-label-noise check {DAY}.csv --suite suite.json --history runs --batch-date {DAY}",
        cwd=os.environ["LABELS_FOLDER"],
    )
    gate >> BashOperator(task_id="train", bash_command="echo train")
