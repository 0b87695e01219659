package controllers

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/internal/eventtype"
)

var _ = It("reconciles only the endpoints whose warnings a change of the types changes", func() {
	catalogue := &eventtype.Catalogue{}
	subs := newSubscriptions(catalogue)
	catalogue.OnChange = subs.typesChanged
	put := func(name, description string) {
		catalogue.Put(&entregav1.EventType{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: entregav1.EventTypeSpec{Description: description}})
	}
	reconciled := func(name, pattern string) {
		subs.warnings(&entregav1.WebhookEndpoint{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: entregav1.WebhookEndpointSpec{Events: []string{pattern}},
		})
	}
	later := time.Now().Add(time.Hour)
	for i := range 3000 {
		reconciled(fmt.Sprint("e", i), []string{"*", "order.*", "order.paid"}[i%3])
	}
	reconciled("typo", "order.payed")
	reconciled("deleted", "order.payed")
	subs.forget(client.ObjectKey{Namespace: "shop", Name: "deleted"})

	began := time.Now()
	put("invoice.sent", "")
	Expect(subs.outdated(began)).To(BeEmpty(), "more types may be on their way")
	put("order.paid", "")
	Expect(subs.outdated(later)).To(ConsistOf(HaveField("Name", "typo")))
	reconciled("typo", "order.payed")

	put("order.paid", "Only the words have changed.")
	Expect(subs.changed).To(BeEmpty())
	put("user.created", "")
	Expect(subs.outdated(later)).To(BeEmpty())
	catalogue.Remove("shop", "order.paid")
	Expect(subs.outdated(later)).To(HaveLen(2001))
})
