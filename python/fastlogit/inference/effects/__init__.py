"""What a fit says of rows: marginal effects, predictions and influence."""
