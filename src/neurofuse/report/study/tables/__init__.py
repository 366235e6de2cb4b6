"""An analysis's tables. Each function yields nothing where its table does not apply."""
