"""`serve --observe`: another scheduler decides, and Tenure only records, scores and bills."""
