package endpoints

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clocktesting "k8s.io/utils/clock/testing"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

func TestEndpoints(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Endpoints")
}

var now = time.Date(2026, time.July, 27, 12, 0, 0, 0, time.UTC)

func printed(show func(*statusCommand)) string {
	var text strings.Builder
	printer, conn := display.NewPrinter(&text), &cli.Connection{Flags: genericclioptions.NewConfigFlags(false)}
	show(&statusCommand{conn: conn, streams: &cli.Streams{Out: printer, Log: printer}, clock: clocktesting.NewFakeClock(now)})
	return strings.Join(strings.Fields(text.String()), " ")
}

var _ = It("shows an endpoint's warnings, and since when it has failed", func() {
	h := health{Namespace: "shop", Name: "crm", State: statePaused, obj: &entregav1.WebhookEndpoint{}, Status: entregav1.WebhookEndpointStatus{
		FailingSince: new(metav1.NewTime(now.Add(-100 * time.Hour))), Warnings: []string{"The filter is empty."},
	}}
	Expect(printed(func(c *statusCommand) { c.printFaults(h) })).To(MatchRegexp(`^Failing since 4d\w* ago Warning The filter is empty.$`))
	Expect(printed(func(c *statusCommand) { c.printOverview([]health{h}) })).To(ContainSubstring("shop/crm has 1 warning"))
})
