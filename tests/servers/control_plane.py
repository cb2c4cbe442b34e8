"""A real control plane on loopback: etcd, the API server with RBAC, the scheduler and the controllers."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

from tests.servers.kubernetes import ApiServer, audit_flags, command, etcd, serving
from tests.servers.need import need
from tests.servers.process import free_ports, running, wait_for


class ControlPlane(ApiServer):
    def __init__(self, folder, users, store, flags):
        super().__init__(folder, *free_ports(1), users)
        # In ApiServer this name is the method that `write_kubeconfig` calls.
        self.kubeconfig = self.write_kubeconfig(folder / "admin.kubeconfig", "admin")
        self._store, self._flags, self._api_server = store, flags, ExitStack()
        self._components = {}

    def write_kubeconfig(self, path, user, credentials=None):
        return super().kubeconfig(path, user, credentials)

    def get(self, path, **params):
        reply = self.admin.get(path, params=params or None)
        assert reply.status_code in (200, 404), reply.text
        return reply.json() if reply.is_success else None

    def patch(self, path, body, kind="merge"):
        """`kind` may also be `strategic-merge`."""
        reply = self.admin.patch(path, json=body, headers={"Content-Type": f"application/{kind}-patch+json"})
        assert reply.is_success, reply.text
        return reply.json()

    def kubectl(self, *arguments, input=None, check=True):
        own = ["--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "kubectl"]
        done = subprocess.run(
            [need("kubectl"), *own, *map(str, arguments)], input=input or "", capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done

    def namespace(self, name, labels=None):
        metadata = {"name": name, "labels": labels or {}}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        assert wait_for(lambda: self.get(f"/api/v1/namespaces/{name}/serviceaccounts/default"))
        return name

    def token_for(self, namespace, account, *, audience=None, pod=None):
        """A real token of the account, which is made if need be. `pod` is the object to bind it to."""
        accounts = f"/api/v1/namespaces/{namespace}/serviceaccounts"
        self.admin.post(accounts, json={"metadata": {"name": account}})
        spec = {"audiences": [audience] if audience else [], "expirationSeconds": 86400}
        if pod:
            named = {key: pod["metadata"][key] for key in ("name", "uid")}
            spec["boundObjectRef"] = {"apiVersion": "v1", "kind": "Pod", **named}
        reply = self.admin.post(f"{accounts}/{account}/token", json={"spec": spec})
        assert reply.is_success, reply.text
        return reply.json()["status"]["token"]

    def kubeconfig_for(self, namespace, account):
        path = self.folder / f"{namespace}.{account}.kubeconfig"
        return self.write_kubeconfig(path, account, {"token": self.token_for(namespace, account)})

    def start_api_server(self):
        self._api_server.enter_context(serving(self, self._store, self._flags))

    def stop_api_server(self):
        self._api_server.close()

    @contextmanager
    def api_server_down(self):
        self.stop_api_server()
        try:
            yield
        finally:
            self.start_api_server()
            # Their watches back off for up to a minute, and meanwhile they act on what they last saw.
            for component in self._components:
                self.start_component(component)

    def start_component(self, component):
        """`component()` is a context manager that runs it. One that is running starts afresh."""
        stack = self._components.setdefault(component, ExitStack())
        stack.close()
        stack.enter_context(component())

    def stop(self):
        for stack in self._components.values():
            stack.close()
        self.stop_api_server()

    def scheduler(self, qps=None):
        """A context manager that runs the scheduler."""
        connection = {"kubeconfig": str(self.kubeconfig)} | ({"qps": qps, "burst": 2 * qps} if qps else {})
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": connection,
            "leaderElection": {"leaderElect": False},
        }
        path = self.folder / "scheduler.json"
        path.write_text(json.dumps(settings))
        flags = {"config": path, "secure-port": 0}
        return running(command("kube-scheduler", flags), self.folder, ready=lambda: True)

    def controllers(self, names):
        """A context manager that runs the controller manager."""
        flags = {
            "kubeconfig": self.kubeconfig,
            "secure-port": 0,
            "leader-elect": "false",
            "controllers": names,
            "kube-api-qps": 2000,
            "kube-api-burst": 4000,
            "use-service-account-credentials": "true",
            "root-ca-file": self.folder / "server.crt",
            "flex-volume-plugin-dir": self.folder / "flex",
            "feature-gates": "WatchListClient=false",
        }
        return running(
            command("kube-controller-manager", flags),
            self.folder,
            ready=lambda: self.get("/api/v1/namespaces/default/serviceaccounts/default"),
        )


@contextmanager
def control_plane(
    folder,
    *,
    scheduler_qps=None,
    scheduler=True,
    controllers="*",
    node_lifecycle=False,
    users=(),
    audit=False,
    api_flags=None,
):
    """`controllers` is the controller manager's flag, or None for none. `audit` fills `requests_by`.

    Fake nodes send no heartbeats, so nothing judges or taints a node unless `node_lifecycle` is set.
    """
    folder.mkdir(parents=True, exist_ok=True)
    flags = {} if node_lifecycle else {"disable-admission-plugins": "TaintNodesByCondition"}
    flags |= {"allow-privileged": "true"} | (audit_flags(folder) if audit else {}) | (api_flags or {})
    with ExitStack() as stack:
        plane = ControlPlane(folder, users, stack.enter_context(etcd(folder)), flags)
        stack.callback(plane.admin.close)
        stack.callback(plane.stop)
        plane.start_api_server()
        if scheduler:
            plane.start_component(lambda: plane.scheduler(scheduler_qps))
        if controllers:
            unwanted = "" if node_lifecycle else ",-node-lifecycle-controller"
            plane.start_component(lambda: plane.controllers(controllers + unwanted))
        yield plane
