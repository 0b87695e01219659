package service

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/publishing"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/tenancy"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func TestService(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Service")
}

var _ = It("checks the caller's scope in every use case", func(ctx context.Context) {
	p, e, h, t := &publishing.Service{}, &endpoints.Service{}, &history.Service{Endpoints: &endpoints.Service{}}, &tenancy.Service{}
	r, ref := &admission.Request{}, endpoints.ByID("whe_1")
	last := func(results ...any) error { return results[len(results)-1].(error) }
	Expect([]error{
		last(p.Publish(ctx, r, webhook.Publication{})), last(p.PublishBatch(ctx, r, nil)), p.Check(ctx, r, webhook.Publication{}),
		last(h.Event(ctx, r, webhook.Scope{}, "")), last(h.Events(ctx, r, history.EventQuery{}, nil)), t.EraseEvent(ctx, r, ""), t.EraseTenant(ctx, r, ""),
		last(h.Delivery(ctx, r, webhook.Scope{}, "")), last(h.Deliveries(ctx, r, history.DeliveryQuery{}, nil)), last(h.Attempts(ctx, r, history.AttemptQuery{}, nil)),
		last(h.Redeliver(ctx, r, "", "")), last(h.Recover(ctx, r, ref, history.Recovery{})), last(e.Test(ctx, r, ref, "")), last(h.Report(ctx, r, ref)),
		last(h.RetryEndpoint(ctx, r, ref)), last(h.RecoveryProgress(ctx, r, ref, "")), last(h.Missed(ctx, r, ref)), h.DismissMissed(ctx, r, ref),
		t.EraseTag(ctx, r, "", ""), history.PluginActs{}.Record(ctx, r, history.PluginAct{}), last(h.RetryDelivery(ctx, r, "")), last(h.CancelDelivery(ctx, r, "")),
		last(e.Get(ctx, r, ref)), last(e.List(ctx, r, endpoints.Query{}, nil)), last(e.Create(ctx, r, endpoints.NewEndpoint{})),
		last(e.Change(ctx, r, ref, endpoints.Change{})), last(e.RotateSecret(ctx, r, ref, endpoints.Rotation{})), last(e.Secret(ctx, r, ref)), e.Delete(ctx, r, ref),
	}).To(HaveEach(MatchError(ContainSubstring("lacks the scope"))))
})
