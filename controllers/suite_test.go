package controllers_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/controllers"
	"github.com/entrega-dev/entrega/internal/endpoint"
	"github.com/entrega-dev/entrega/internal/testenv"
)

const home = "entrega-system"

var (
	ctx      = context.Background()
	plane    *testenv.ControlPlane
	operator testenv.Identity

	// Each spec has a namespace, an endpoint named crm in it, and a clock that stands still.
	namespace string
	clock     *clocktesting.FakeClock
)

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	RunSpecs(t, "Operator")
}

var _ = BeforeSuite(func() {
	log.SetLogger(GinkgoLogr)
	var err error
	plane, err = testenv.Start(entregav1.AddToScheme)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(plane.Stop)

	kubectl("create", "namespace", home)
	kubectl("apply", "-k", "../config/rbac")
	kubectl("apply", "-f", "../config/history/rbac.yaml")
	operator, err = plane.ServiceAccount(ctx, home, "entrega-operator")
	Expect(err).NotTo(HaveOccurred())
})

var _ = BeforeEach(func() {
	var err error
	namespace, err = plane.NewNamespace(ctx, "shop")
	Expect(err).NotTo(HaveOccurred())
	clock = clocktesting.NewFakeClock(time.Now().Truncate(time.Second))
})

// startOperator runs an operator with the shipped permissions on the spec's namespace, until stop is
// called or the spec ends.
func startOperator(options controllers.Options) (stop func()) {
	return startOperatorAs(operator, options)
}

// startOperatorAs serves the spec's namespace beside those that options name.
func startOperatorAs(identity testenv.Identity, options controllers.Options) (stop func()) {
	options.Namespace, options.Namespaces = home, append(options.Namespaces, namespace)
	if options.Logger.GetSink() == nil {
		options.Logger = GinkgoLogr
	}
	running, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer GinkgoRecover()
		defer close(done)
		Expect(controllers.RunWithClock(running, identity.Config, options, clock)).To(Succeed())
	}()
	stop = func() {
		cancel()
		Eventually(done).Should(BeClosed())
	}
	DeferCleanup(stop)
	return stop
}

func kubectl(args ...string) string {
	GinkgoHelper()
	out, err := plane.Kubectl(ctx, args...)
	Expect(err).NotTo(HaveOccurred())
	return out
}

func newEndpoint(spec entregav1.WebhookEndpointSpec) *entregav1.WebhookEndpoint {
	spec.URL = "https://crm.example.com:8443/hook/SECRET?t=SECRET"
	return &entregav1.WebhookEndpoint{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "crm"}, Spec: spec}
}

func create(obj client.Object) {
	GinkgoHelper()
	Expect(plane.Client.Create(ctx, obj)).To(Succeed())
}

func createReady() {
	GinkgoHelper()
	create(newEndpoint(entregav1.WebhookEndpointSpec{}))
	Eventually(crm).Should(beReady())
}

func crm() *entregav1.WebhookEndpoint {
	GinkgoHelper()
	obj := &entregav1.WebhookEndpoint{}
	Expect(plane.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "crm"}, obj)).To(Succeed())
	return obj
}

func patch(text string) {
	GinkgoHelper()
	Expect(plane.Client.Patch(ctx, crm(), client.RawPatch(k8stypes.MergePatchType, []byte(text)))).To(Succeed())
}

func patchStatus(status string) {
	GinkgoHelper()
	Expect(plane.Client.Status().Patch(ctx, crm(), client.RawPatch(k8stypes.MergePatchType, []byte(`{"status":`+status+`}`)))).To(Succeed())
}

// settle returns once the operator has finished a pass over everything done so far, Events included.
// It takes two changes, because a pass emits its Events after it has written the status.
func settle() {
	GinkgoHelper()
	for range 2 {
		patch(fmt.Sprintf(`{"spec":{"displayName":%q}}`, strconv.FormatInt(crm().Generation, 10)))
		Eventually(crm).Should(Satisfy(func(obj *entregav1.WebhookEndpoint) bool { return obj.Status.ObservedGeneration == obj.Generation }))
	}
}

// events returns the reasons of the namespace's Kubernetes Events.
func events() []string {
	GinkgoHelper()
	var list corev1.EventList
	Expect(plane.Client.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
	reasons := []string{}
	for _, event := range list.Items {
		Expect(event.Message).NotTo(Or(ContainSubstring("SECRET"), ContainSubstring(endpoint.SecretPrefix)))
		reasons = append(reasons, event.Reason)
	}
	return reasons
}

func haveCondition(kind string, status metav1.ConditionStatus, reason, message string) types.GomegaMatcher {
	return WithTransform(func(obj *entregav1.WebhookEndpoint) metav1.Condition {
		if c := meta.FindStatusCondition(obj.Status.Conditions, kind); c != nil && c.ObservedGeneration == obj.Generation {
			return *c
		}
		return metav1.Condition{}
	}, And(HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message))))
}

func beReady() types.GomegaMatcher { return haveCondition("Ready", "True", "Ready", "") }

func beUnready(reason, message string) types.GomegaMatcher {
	return haveCondition("Ready", "False", reason, message)
}
