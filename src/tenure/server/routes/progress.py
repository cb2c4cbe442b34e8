from tenure.server.routing import Routes

routes = Routes("jobs")
