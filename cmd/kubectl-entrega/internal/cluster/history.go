package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

func historyResource(name, role string) resource {
	return resource{name: name, role: role, history: true}
}

// post is never repeated by itself: a create that was answered with Retry-After may have taken effect.
func (c Client) post(body runtime.Object) *rest.Request {
	return c.history.Post().MaxRetries(0).Body(body)
}

// Publish stores an event and its deliveries.
func (c Client) Publish(ctx context.Context, spec historyv1.WebhookEventSpec) (*historyv1.WebhookEvent, error) {
	return send[historyv1.WebhookEvent](ctx, c, historyResource("webhookevents", "edit"), c.post(&historyv1.WebhookEvent{Spec: spec}))
}

// Delivery gets a delivery with its attempts.
func (c Client) Delivery(ctx context.Context, id string) (*historyv1.Delivery, error) {
	return send[historyv1.Delivery](ctx, c, historyResource("deliveries", "view"), c.history.Get().Name(id))
}

// Redeliver returns a new copy of a delivery.
func (c Client) Redeliver(ctx context.Context, id string) (*historyv1.Delivery, error) {
	request := c.post(&historyv1.Delivery{ObjectMeta: metav1.ObjectMeta{Name: id}}).Name(id).SubResource("redeliver")
	return send[historyv1.Delivery](ctx, c, historyResource("deliveries", "edit"), request)
}

// Test sends an endpoint one request: entrega.test, or else the example of the field's EventType.
func (c Client) Test(ctx context.Context, name, field string) (*historyv1.EndpointTest, error) {
	request := c.post(&historyv1.EndpointTest{Spec: historyv1.EndpointTestSpec{Endpoint: name, Field: field}})
	return send[historyv1.EndpointTest](ctx, c, historyResource("endpointtests", "edit"), request)
}

// Recover makes or counts one batch of deliveries.
func (c Client) Recover(ctx context.Context, spec historyv1.EndpointRecoverySpec) (historyv1.EndpointRecoveryStatus, error) {
	request := c.post(&historyv1.EndpointRecovery{Spec: spec})
	reply, err := send[historyv1.EndpointRecovery](ctx, c, historyResource("endpointrecoveries", "edit"), request)
	if err != nil {
		return historyv1.EndpointRecoveryStatus{}, err
	}
	return reply.Status, nil
}

// Report sums up an endpoint's last 24 hours.
func (c Client) Report(ctx context.Context, name string) (*historyv1.EndpointReportStatus, error) {
	request := c.post(&historyv1.EndpointReport{Spec: historyv1.EndpointReportSpec{Endpoint: name}})
	reply, err := send[historyv1.EndpointReport](ctx, c, historyResource("endpointreports", "view"), request)
	if err != nil {
		return nil, err
	}
	return &reply.Status, nil
}

// Attempts returns the attempts recorded after a cursor.
func (c Client) Attempts(ctx context.Context, spec historyv1.AttemptReportSpec) (historyv1.AttemptReportStatus, error) {
	request := c.post(&historyv1.AttemptReport{Spec: spec})
	reply, err := send[historyv1.AttemptReport](ctx, c, historyResource("attemptreports", "view"), request)
	if err != nil {
		return historyv1.AttemptReportStatus{}, err
	}
	return reply.Status, nil
}

// ConsoleToken issues a token for the namespace, with the user's scopes.
func (c Client) ConsoleToken(ctx context.Context) (historyv1.ConsoleTokenStatus, error) {
	tokens := resource{name: "consoletokens", role: "edit", history: true, recent: true}
	reply, err := send[historyv1.ConsoleToken](ctx, c, tokens, c.post(&historyv1.ConsoleToken{}))
	if err != nil {
		return historyv1.ConsoleTokenStatus{}, err
	}
	return reply.Status, nil
}
