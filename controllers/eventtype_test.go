package controllers_test

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
)

func eventType(name string) *entregav1.EventType {
	GinkgoHelper()
	obj := &entregav1.EventType{}
	Expect(plane.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, obj)).To(Succeed())
	return obj
}

// applyType creates a type, or replaces its spec.
func applyType(name, spec string) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, "apiVersion: entrega.dev/v1\nkind: EventType\nmetadata: {name: %s}\nspec: %s", name, spec)
	text, err := yaml.YAMLToJSON(patch)
	Expect(err).NotTo(HaveOccurred())
	obj := &entregav1.EventType{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	Expect(plane.Client.Patch(ctx, obj, client.RawPatch("application/apply-patch+yaml", text), client.FieldOwner("test"))).To(Succeed())
}

func haveReady(status metav1.ConditionStatus, reason, message string) types.GomegaMatcher {
	return And(
		Satisfy(func(obj *entregav1.EventType) bool { return obj.Status.ObservedGeneration == obj.Generation }),
		HaveField("Status.Conditions", ConsistOf(And(
			HaveField("Type", "Ready"), HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))))
}

var _ = Describe("an event type", func() {
	It("says what is broken, and is Ready once that is corrected", func() {
		startOperator(controllers.Options{})
		for _, step := range []struct{ spec, reason, message string }{
			{`{schema: {properties: {id: {type: int}}}}`, "InvalidSchema", "/properties/id/type"},
			{`{schema: {$ref: "https://schemas.invalid/order.json"}, internal: true}`, "RemoteRef", "Its events stay internal."},
			{`{schema: {required: [id]}, exampleJSON: "{id: 1}"}`, "InvalidExample", "The rest of the type is in effect."},
			{`{tags: [field, '"a" + paylod.id']}`, "InvalidTag", "spec.tags[1]: line 1, column 7"},
		} {
			applyType("order.paid", step.spec)
			Eventually(eventType).WithArguments("order.paid").Should(haveReady("False", step.reason, step.message))
		}
		applyType("order.paid", `{validation: Enforce, deprecated: true}`)
		Eventually(eventType).WithArguments("order.paid").Should(haveReady("True", "Ready", ""))
		Expect(eventType("order.paid").Status.Warnings).To(ConsistOf(ContainSubstring("no spec.schema")))
		Expect(strings.Fields(kubectl("get", "eventtypes", "-n", namespace))).To(HaveExactElements(
			"NAME", "FIELD", "VALIDATION", "INTERNAL", "DEPRECATED", "READY", "AGE",
			"order.paid", "order.paid", "Enforce", "false", "true", "True", Not(BeEmpty())))
	})

	It("is a duplicate until the older one with its field has gone", func() {
		startOperator(controllers.Options{})
		applyType("order.paid", `{}`)
		applyType("copy", `{field: order.paid}`)
		Eventually(eventType).WithArguments("copy").Should(haveReady("False", "DuplicateField", `"order.paid" already has`))
		Eventually(eventType).WithArguments("order.paid").Should(haveReady("True", "Ready", ""))
		Expect(plane.Client.Delete(ctx, eventType("order.paid"))).To(Succeed())
		Eventually(eventType).WithArguments("copy").Should(haveReady("True", "Ready", ""))
	})

	It("gives a tenant's endpoint the nearest name that is not internal, and a restart writes nothing", func() {
		stop := startOperator(controllers.Options{})
		create(newEndpoint(entregav1.WebhookEndpointSpec{Tenant: "acme", Events: []string{"order.payed"}}))
		Eventually(crm).Should(beReady())
		Expect(warnings()).To(BeEmpty())

		applyType("order.paid", `{}`)
		applyType("invoice.sent", `{}`)
		Eventually(warnings).Should(ConsistOf(HaveSuffix(`The nearest is "order.paid".`)))
		applyType("order.paid", `{internal: true}`)
		Eventually(warnings).Should(ConsistOf(HaveSuffix(`The nearest is "invoice.sent".`)))
		Eventually(events).Should(ConsistOf("ProbableMistake", "ProbableMistake"))

		stop()
		version, typeVersion := crm().ResourceVersion, eventType("order.paid").ResourceVersion
		startOperator(controllers.Options{})
		marker := newEndpoint(entregav1.WebhookEndpointSpec{Active: new(false)})
		marker.Name = "marker"
		create(marker)
		Eventually(events).Should(ContainElement("Disabled"))
		Consistently(crm).Should(HaveField("ResourceVersion", version))
		Expect(eventType("order.paid").ResourceVersion).To(Equal(typeVersion))

		applyType("order.payed", `{}`)
		Eventually(warnings).Should(BeEmpty())
	})

	It("does not stop an operator that has neither its rights nor its CRD, and is picked up when they come", func() {
		const crd = "../config/crd/bases/entrega.dev_eventtypes.yaml"
		kubectl("delete", "-f", crd)
		DeferCleanup(func() {
			kubectl("apply", "-f", crd)
			kubectl("wait", "--for=condition=Established", "-f", crd)
		})
		kubectl("create", "serviceaccount", "older", "-n", home)
		older, err := plane.ServiceAccount(ctx, home, "older")
		Expect(err).NotTo(HaveOccurred())
		kubectl("create", "role", "older", "-n", namespace, "--verb=*", "--resource=webhookendpoints,webhookendpoints/status,secrets,events")
		kubectl("create", "rolebinding", "older", "-n", namespace, "--role=older", "--serviceaccount="+home+":older")
		logged := gbytes.NewBuffer()
		startOperatorAs(older, controllers.Options{Logger: logr.FromSlogHandler(slog.NewTextHandler(logged, nil))})
		createReady()
		Expect(logged).To(gbytes.Say("Listing EventTypes is forbidden.*config/rbac"))

		kubectl("create", "rolebinding", "newer", "-n", namespace, "--clusterrole=entrega-operator", "--serviceaccount="+home+":older")
		Eventually(logged).Should(gbytes.Say("The EventType CRD is not installed"))
		settle()

		kubectl("apply", "-f", crd)
		kubectl("wait", "--for=condition=Established", "-f", crd)
		applyType("order.paid", `{}`)
		Eventually(eventType).WithArguments("order.paid").Should(haveReady("True", "Ready", ""))
		Expect(strings.Count(string(logged.Contents()), "Listing EventTypes is forbidden")).To(Equal(1))
	})
})
