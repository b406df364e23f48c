"""Runs each use on a clean table, then on the same table with wrong labels."""

from example_project import daily, diagnoses, uses
from example_project.project import FOLDER
from example_project.wine import clean_table, noisy_table

for title, table in (("Clean table", clean_table()), ("With 12% wrong labels", noisy_table())):
    print(title)
    try:
        print(f"  data contract: PASSED, loaded {uses.load(table)}")
    except uses.LabelsRejectedError as error:
        print(f"  data contract: FAILED, nothing loaded ({error})")
    print(f"  validation report: {uses.report(table)}")
    try:
        print(f"  training gate: PASSED, trained a {type(uses.train(table)[-1]).__name__}")
    except uses.LabelsRejectedError as error:
        print(f"  training gate: FAILED, nothing trained ({error})")

for title, table, labelled_by in (
    ("Diagnoses by physicians", diagnoses.diagnosed_table(), "people"),
    ("The same rows, labelled by a rule", diagnoses.rule_labelled_table(), "model"),
):
    print(title, *uses.prove(table, labelled_by, diagnoses.answer_from_the_records), sep="\n  ")
print("A month with a bad week", *daily.a_month(), sep="\n  ")

print(
    f"Data Docs, with the suspect rows: {FOLDER / 'gx/uncommitted/data_docs/local_site/index.html'}"
)
