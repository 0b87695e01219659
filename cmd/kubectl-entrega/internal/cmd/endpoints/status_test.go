package plugin

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

func printed(show func(*session)) string {
	var text strings.Builder
	show(&session{out: display.NewPrinter(&text), log: display.NewPrinter(&text)})
	return strings.Join(strings.Fields(text.String()), " ")
}

var _ = It("shows an endpoint's warnings, and since when it has failed", func() {
	h := health{Namespace: "shop", Name: "crm", State: statePaused, obj: &entregav1.WebhookEndpoint{}, Status: entregav1.WebhookEndpointStatus{
		FailingSince: new(metav1.NewTime(time.Now().Add(-100 * time.Hour))), Warnings: []string{"The filter is empty."},
	}}
	Expect(printed(func(s *session) { s.printFaults(h) })).To(MatchRegexp(`^Failing since 4d\w* ago Warning The filter is empty.$`))
	Expect(printed(func(s *session) { s.printOverview([]health{h}) })).To(ContainSubstring("shop/crm has 1 warning"))
})

var _ = It("lists a key's rate limit, and no scopes for one that cannot be read", func() {
	key := func(name, limit string) apiKey {
		return describeKey(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{rateLimitEntry: []byte(limit)}})
	}
	Expect(printed(func(s *session) { s.printKeys([]apiKey{key("shop", "0.5"), key("typo", "10/m")}) })).
		To(MatchRegexp(`RATE LIMIT LAST USED shop publish,read,manage .* 0.5/s \? typo none .* - \?$`))
})
