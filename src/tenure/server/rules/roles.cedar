// The roles. A tenant or an acceptor is kept to its own tenant before any rule is read.
// No rule bears on the role `host`, which only reports.

// Whoever is paid for a result does not accept it.
@id("operator")
permit (principal in Role::"operator", action, resource)
unless { action == Action::"accept" };

@id("tenant")
permit (
  principal in Role::"tenant",
  action in [
    Action::"submit", Action::"cancel", Action::"quote", Action::"reserve",
    Action::"read_jobs", Action::"read_logs", Action::"read_reservations",
    Action::"read_invoices", Action::"read_terms", Action::"read_evidence",
    Action::"read_proposals", Action::"approve"
  ],
  resource is Tenant
);

@id("acceptor")
permit (
  principal in Role::"acceptor",
  action in [Action::"read_jobs", Action::"read_logs", Action::"accept"],
  resource is Tenant
);

@id("auditor")
permit (
  principal in Role::"auditor",
  action in [
    Action::"read_jobs", Action::"read_reservations", Action::"read_invoices", Action::"read_terms",
    Action::"read_evidence", Action::"read_pool", Action::"read_metrics", Action::"quote",
    Action::"read_proposals", Action::"read_models"
  ],
  resource
);

// Rules are asked only about what a model's rails allow, so a site can narrow those and never widen them.
@id("model")
permit (principal in Role::"model", action, resource);
