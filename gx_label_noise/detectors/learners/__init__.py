"""Models that predict a row without having seen its label. Every kind of label uses them."""
