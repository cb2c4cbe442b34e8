"""A Kubernetes cluster. Tenure decides when and where GPU pods run, and the stock scheduler binds them."""
