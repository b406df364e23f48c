"""Reading a JSON result."""


def notes(result, kind):
    return [finding["message"] for finding in result["findings"] if finding["kind"] == kind]


def columns(result, key):
    return {column["name"]: column[key] for column in result["columns"]}
