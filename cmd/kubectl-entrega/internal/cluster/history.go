package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
)

// History calls the history API, which the dispatcher serves behind kube-apiserver.
type History struct {
	namespace string
	api       *rest.RESTClient
}

func historyResource(name, role string) resource {
	return resource{name: name, role: role, history: true}
}

// post builds a request that is never retried, because a create that was answered with Retry-After may have taken effect.
func (h History) post(body runtime.Object) *rest.Request {
	return h.api.Post().MaxRetries(0).Body(body)
}

// Publish stores an event and its deliveries.
func (h History) Publish(ctx context.Context, spec historyv1.WebhookEventSpec) (*historyv1.WebhookEvent, error) {
	return send[historyv1.WebhookEvent](ctx, h.namespace, historyResource("webhookevents", "edit"), h.post(&historyv1.WebhookEvent{Spec: spec}))
}

// Delivery gets a delivery with its attempts.
func (h History) Delivery(ctx context.Context, id string) (*historyv1.Delivery, error) {
	return send[historyv1.Delivery](ctx, h.namespace, historyResource("deliveries", "view"), h.api.Get().Name(id))
}

// Redeliver returns a new copy of a delivery.
func (h History) Redeliver(ctx context.Context, id string) (*historyv1.Delivery, error) {
	return h.actOnDelivery(ctx, id, "redeliver")
}

// RetryDelivery makes a pending delivery's retry due now, and returns the delivery.
func (h History) RetryDelivery(ctx context.Context, id string) (*historyv1.Delivery, error) {
	return h.actOnDelivery(ctx, id, "retry")
}

// Cancel fails a pending delivery, and returns it.
func (h History) Cancel(ctx context.Context, id string) (*historyv1.Delivery, error) {
	return h.actOnDelivery(ctx, id, "cancel")
}

func (h History) actOnDelivery(ctx context.Context, id, subresource string) (*historyv1.Delivery, error) {
	request := h.post(&historyv1.Delivery{ObjectMeta: metav1.ObjectMeta{Name: id}}).Name(id).SubResource(subresource)
	return send[historyv1.Delivery](ctx, h.namespace, historyResource("deliveries", "edit"), request)
}

// ask creates an object that is a request, and returns the reply, which is empty if there is an error.
func ask[T any, P object[T]](ctx context.Context, h History, resource, role string, request P) (reply T, err error) {
	answered, err := send[T, P](ctx, h.namespace, historyResource(resource, role), h.post(request))
	if err != nil {
		return reply, err
	}
	return *answered, nil
}

// Test sends an endpoint one request: entrega.test, or else the example of the field's EventType.
func (h History) Test(ctx context.Context, name, field string) (historyv1.EndpointTest, error) {
	return ask(ctx, h, "endpointtests", "edit", &historyv1.EndpointTest{Spec: historyv1.EndpointTestSpec{Endpoint: name, Field: field}})
}

// Recover makes or counts one batch of deliveries.
func (h History) Recover(ctx context.Context, spec historyv1.EndpointRecoverySpec) (historyv1.EndpointRecoveryStatus, error) {
	reply, err := ask(ctx, h, "endpointrecoveries", "edit", &historyv1.EndpointRecovery{Spec: spec})
	return reply.Status, err
}

// RecoveryProgress counts the deliveries of one of an endpoint's recoveries.
func (h History) RecoveryProgress(ctx context.Context, name, id string) (historyv1.RecoveryReportStatus, error) {
	reply, err := ask(ctx, h, "recoveryreports", "view", &historyv1.RecoveryReport{Spec: historyv1.RecoveryReportSpec{Endpoint: name, ID: id}})
	return reply.Status, err
}

// RetryEndpoint makes an endpoint's waiting retries due now.
func (h History) RetryEndpoint(ctx context.Context, name string) (historyv1.EndpointRetryStatus, error) {
	reply, err := ask(ctx, h, "endpointretries", "edit", &historyv1.EndpointRetry{Spec: historyv1.EndpointRetrySpec{Endpoint: name}})
	return reply.Status, err
}

// Report sums up an endpoint's last 24 hours. It returns nil with an error.
func (h History) Report(ctx context.Context, name string) (*historyv1.EndpointReportStatus, error) {
	reply, err := ask(ctx, h, "endpointreports", "view", &historyv1.EndpointReport{Spec: historyv1.EndpointReportSpec{Endpoint: name}})
	if err != nil {
		return nil, err
	}
	return &reply.Status, nil
}

// Attempts returns the attempts recorded after a cursor.
func (h History) Attempts(ctx context.Context, spec historyv1.AttemptReportSpec) (historyv1.AttemptReportStatus, error) {
	reply, err := ask(ctx, h, "attemptreports", "view", &historyv1.AttemptReport{Spec: spec})
	return reply.Status, err
}

// ConsoleToken issues a token for the namespace, with the user's scopes.
func (h History) ConsoleToken(ctx context.Context) (historyv1.ConsoleTokenStatus, error) {
	reply, err := ask(ctx, h, "consoletokens", "edit", &historyv1.ConsoleToken{})
	return reply.Status, err
}
