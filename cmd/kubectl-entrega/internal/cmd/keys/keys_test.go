package keys

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

func TestKeys(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Keys")
}

var _ = It("lists a key's rate limit, and no scopes for one that cannot be read", func() {
	key := func(name, limit string) apiKey {
		return describeKey(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{rateLimitEntry: []byte(limit)}})
	}
	var text strings.Builder
	c := &keyCommands{conn: &cli.Connection{}, streams: &cli.Streams{Out: display.NewPrinter(&text)}, clock: clocktesting.NewFakeClock(time.Time{})}
	c.printKeys([]apiKey{key("shop", "0.5"), key("typo", "10/m")})
	Expect(strings.Join(strings.Fields(text.String()), " ")).
		To(MatchRegexp(`RATE LIMIT LAST USED shop publish,read,manage .* 0.5/s \? typo none .* - \?$`))
})
