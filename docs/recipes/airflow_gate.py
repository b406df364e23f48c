"""Airflow 3: training runs only if the day's labels pass. LABELS_FOLDER holds the suite and the days."""

import os
from datetime import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("labels", schedule="@daily", start_date=datetime(2026, 1, 1), catchup=False):
    gate = BashOperator(
        task_id="gate",
        bash_command="gx-label-noise check {{ ds }}.csv --suite suite.json --history runs",
        cwd=os.environ["LABELS_FOLDER"],
    )
    gate >> BashOperator(task_id="train", bash_command="echo train")
