package history

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/expressions"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// transformedAttempt is a store whose one attempt has this transform, and has sent the body "2" for the payload "1".
type transformedAttempt string

func (body transformedAttempt) PastAttempt(context.Context, historystore.PastAttemptQuery) (past webhook.PastAttempt, _ error) {
	past.Sent = webhook.Sent{Shape: &webhook.Shape{Transform: &entregav1.Transform{Body: string(body)}}, BodySum: webhook.BodySum([]byte("2"))}
	past.Jobs = []webhook.Job{{Payload: []byte("1")}}
	return past, nil
}

var _ = It("signs a past request only if its transform gives the body that was sent", func() {
	var signed []string
	get := func(body string) error {
		requests := &Requests{
			Trail: svc.Trail,
			Store: transformedAttempt(body), Directory: dir, Expressions: expressions.NewLimiter(dir, nil), MaxPayloadBytes: 100,
			Rebuild: func(_ *webhook.PastAttempt, job webhook.Job, _ []string) (webhook.Request, error) {
				signed = append(signed, string(job.Payload))
				return webhook.Request{}, nil
			},
		}
		_, err := requests.Get(ctx, as(""), "whd_1", 0)
		return err
	}
	Expect(get("payload + 1")).To(Succeed())
	for _, body := range []string{"payload + 2", "payload.missing", "payload +"} {
		Expect(webhook.KindOf(get(body))).To(Equal(webhook.Conflict), body)
	}
	Expect(signed).To(Equal([]string{"2"}))
})
