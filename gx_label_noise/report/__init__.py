"""Drawing an `AuditResult`: sentences, charts, the HTML page and terminal text."""
