"""OpenShift's restricted policy, which admission policies stand in for."""

from typing import Any

from cluster import TIMEOUT, ClusterTest
from configs import QUICK_STOP, config
from harness import CommandFailed, wait_for

ID = 1000680000
# As the restricted-v2 SCC: a pod gets the namespace's user and group, and may ask for no other.
ASSIGN = (
    f"Object{{spec: Object.spec{{securityContext: Object.spec.securityContext{{runAsUser: {ID}, runAsGroup: 0, "
    f"fsGroup: object.spec.?securityContext.?fsGroup.orValue({ID})}}}}}}"
)
ALLOWED = (
    f"object.spec.securityContext.fsGroup == {ID} && (object.spec.containers + object.spec.?initContainers.orValue([]))"
    f".all(it, it.?securityContext.?runAsUser.orValue({ID}) == {ID})"
)


class OpenShift(ClusterTest):
    def add_policy(self, kind: str, version: str, spec: dict[str, Any], binding: dict[str, Any]) -> None:
        name = self.space.name
        head = {"apiVersion": f"admissionregistration.k8s.io/{version}", "metadata": {"name": name}}
        pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        match = {"resourceRules": [pods], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}
        self.space.apply(head | {"kind": kind, "spec": spec | {"matchConstraints": match}})
        self.space.apply(head | {"kind": f"{kind}Binding", "spec": binding | {"policyName": name}})

    def refuses_a_fixed_group(self) -> bool:
        try:
            fixed = '--overrides={"spec": {"securityContext": {"fsGroup": 65532}}}'
            self.space.kubectl("run", "fixed", "--image=none", "--dry-run=server", fixed)
        except CommandFailed as refusal:
            return "outside the range" in str(refusal)
        return False

    def test_it_installs_and_runs_as_the_user_that_it_is_given(self) -> None:
        space = self.namespace("openshift", "baseline")
        self.add_volumes(1)
        mutations = [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": ASSIGN}}]
        self.add_policy(
            "MutatingAdmissionPolicy", "v1beta1", {"mutations": mutations, "reinvocationPolicy": "Never"}, {}
        )
        validations = [{"expression": ALLOWED, "message": "outside the range"}]
        self.add_policy(
            "ValidatingAdmissionPolicy", "v1", {"validations": validations}, {"validationActions": ["Deny"]}
        )
        wait_for("the policies", self.refuses_a_fixed_group)

        space.release(QUICK_STOP | {"config": config("openshift"), "replicaCount": 1, "openShift": True})
        space.helm("test", "millrace", TIMEOUT)
        self.assertEqual(space.pods()[0]["spec"]["securityContext"]["runAsUser"], ID)
        outcomes = space.send_to_each_pod()
        self.wait_until_delivered()
        self.assert_stored_once(outcomes)
