"""Another scheduler's history as events, scored and billed by the same accounting as Tenure's own."""
