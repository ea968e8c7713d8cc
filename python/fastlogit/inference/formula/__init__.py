"""Formulas follow four rules.

1. Types are settled once, on the way in (`_table`), and for each term (`_learning`).
2. Terms are evaluated on the whole table, and incomplete rows are dropped afterwards (`_factors`).
3. A prediction depends on its own row and on the fit, and on nothing else (`_scope`, `_probe`).
4. The formula is read as declared, or refused (`_syntax`, `_response`).

formulaic parses the terms and codes the factors. `_expression` runs the Python in them, and
`_encoding` turns their values into columns.
"""
