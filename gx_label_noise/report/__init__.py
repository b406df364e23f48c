"""One summary of the results, and the HTML, text and charts drawn from it."""
