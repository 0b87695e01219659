package e2e_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/testenv"
	"github.com/entrega-dev/entrega/internal/testenv/proc"
	"github.com/entrega-dev/entrega/internal/testenv/system"
)

var historyCommands = [][]string{
	{"publish", "order.created", "-d", "{}"}, {"test", "crm"}, {"redeliver", unknownDelivery},
	{"recover", "crm", "--since", "1h"}, {"tail"}, {"search"}, {"console", "--no-open"},
}

// without runs a function while a program is stopped.
func without(program *system.Program, run func()) {
	GinkgoHelper()
	Expect(program.Stop()).To(Succeed())
	defer func() {
		Expect(program.Start(ctx)).To(Succeed())
		Expect(sys.WaitHistory(ctx)).To(Succeed())
	}()
	run()
}

// addDispatcherFlag restarts the dispatcher with one more flag, and again without it when the spec ends.
func addDispatcherFlag(flag string) {
	GinkgoHelper()
	dispatcher := sys.Dispatchers[0]
	restartWith := func(args []string) { without(dispatcher, func() { dispatcher.Args = args }) }
	DeferCleanup(restartWith, dispatcher.Args)
	restartWith(append(slices.Clone(dispatcher.Args), flag))
}

var _ = Describe("An outage", Label("outage"), func() {
	It("of the history API is named, spares what does not need it, and does not end a tail", func() {
		newEndpoint("crm")
		session := admin.tail()
		without(sys.Dispatchers[0], func() {
			unavailable := say(`error: the history API \S+ is unavailable`, "kubectl get apiservice v1.history.entrega.dev")
			for _, args := range historyCommands {
				Expect(admin.fails(args...)).To(unavailable)
			}
			Expect(admin.fails("status", "crm")).To(And(say("State Unconfirmed", "nothing is being sent"), unavailable))
			Expect(admin.fails("status")).To(And(say(`crm Unconfirmed \? \?`), unavailable))
			admin.succeeds("rotate-secret", "crm")
			admin.succeeds("key", "create")
			Expect(admin.succeeds("key", "list")).To(say(`LAST USED .* \?$`))
			Eventually(session.Err).Should(gbytes.Say("Warning: the history API"))
		})
		deliver("{}")
		Eventually(session).Should(gbytes.Say("✓ 200"))
		Eventually(session.Err).Should(gbytes.Say("Connected again"))
	})

	// A dispatcher listens before it has read how to recognize kube-apiserver. Without its binding it stays at that moment.
	It("lasts while a dispatcher is starting, and is not taken for a lack of credentials", func() {
		newEndpoint("crm")
		session := admin.tail()
		dispatcher, binding := sys.Dispatchers[0], &rbacv1.RoleBinding{}
		Expect(sys.Client.Get(ctx, client.ObjectKey{Namespace: "kube-system", Name: "entrega-auth-reader"}, binding)).To(Succeed())
		Expect(sys.Client.Delete(ctx, binding)).To(Succeed())
		func() {
			defer func() {
				binding.ResourceVersion, binding.UID = "", ""
				Expect(sys.Client.Create(ctx, binding)).To(Succeed())
				Expect(sys.WaitHistory(ctx)).To(Succeed())
			}()
			// The authorizer learns of the deletion through a watch.
			Eventually(func() string {
				verdict, _ := admin.kubectl("auth", "can-i", "list", "configmaps/extension-apiserver-authentication", "-n", "kube-system",
					"--as=system:serviceaccount:entrega-system:entrega-dispatcher")
				return verdict
			}).Should(HavePrefix("no"))
			Expect(dispatcher.Stop()).To(Succeed())
			Expect(dispatcher.Launch()).To(Succeed())
			Eventually(dispatcher.Alive).WithArguments(ctx).Should(Succeed())
			Expect(admin.fails("test", "crm")).To(say(`the history API \S+ is unavailable`))
			Eventually(session.Err).Should(gbytes.Say("Warning: the history API"))
		}()
		Expect(dispatcher.WaitReady(ctx)).To(Succeed())
		deliver("{}")
		Eventually(session).Should(gbytes.Say("✓ 200"))
	})

	It("of the operator is named when a command waits for it", func() {
		crm := newEndpoint("crm")
		Expect(admin.kubectl("patch", "whe", "crm", "--type=merge", "-p", `{"spec":{"active":false}}`)).To(say("patched"))
		crm.awaitDisabled()
		without(sys.Operator, func() {
			for _, command := range []string{"reactivate", "rotate-secret"} {
				Expect(admin.fails(command, "crm", "--timeout", "100ms")).To(say("the operator has not", "the request stands"))
			}
		})
		Eventually(crm.current).Should(And(HaveField("Status.Active", true), HaveField("Status.LastRotation", Not(BeEmpty()))))
	})

	It("of the cluster is named", func() {
		Expect(admin.fails("status", "--server", "https://"+must(proc.FreeAddress()))).To(say("cannot reach the cluster"))
	})
})

var _ = Describe("A namespace that the dispatcher does not serve", Label("outage"), func() {
	It("is named when asked for, and does not spoil -A", func() {
		newEndpoint("crm")
		other := newNamespace("other")
		newEndpoint("unserved", func(obj *entregav1.WebhookEndpoint) { obj.Namespace = other })
		addDispatcherFlag("--namespaces=" + namespace)

		Expect(admin.fails("status", "-n", other)).To(say("does not serve the namespace"))
		Expect(admin.succeeds("status", "-A")).To(say(namespace+" crm Healthy 0", other+` unserved Healthy \?`))
		session := admin.tail("-A")
		deliver("{}")
		Eventually(session).Should(gbytes.Say(namespace + "/crm"))
	})
})

var _ = Describe("A cluster that lacks part of Entrega", Label("outage"), func() {
	It("is told apart from a missing object", func() {
		plane := must(testenv.Start())
		DeferCleanup(plane.Stop)
		u := user{plane.Kubeconfig}
		for _, args := range historyCommands {
			Expect(u.fails(args...)).To(say(`the history API \S+ is not installed`))
		}
		Expect(u.kubectl("delete", "crd", "webhookendpoints.entrega.dev")).To(say("deleted"))
		Eventually(func() string { return u.run("status").stderr }).Should(say("install Entrega"))
	})
})
