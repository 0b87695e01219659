package historyapi

import (
	"context"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const phaseField = "status.phase"

var phases = map[webhook.Status]historyv1.DeliveryPhase{
	webhook.Pending: historyv1.DeliveryPending, webhook.Succeeded: historyv1.DeliverySucceeded, webhook.Failed: historyv1.DeliveryFailed,
}

func deliveryFields(d *historyv1.Delivery) fields.Set {
	return fields.Set{
		nameField: d.Name, namespaceField: d.Namespace, phaseField: string(d.Status.Phase),
		"spec.endpoint": d.Spec.Endpoint, "spec.field": d.Spec.Field, "spec.tenant": d.Spec.Tenant, "spec.eventId": d.Spec.EventID,
	}
}

func deliveryOf(d *webhook.Delivery) *historyv1.Delivery {
	out := &historyv1.Delivery{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.ID, CreationTimestamp: metav1.NewTime(d.CreatedAt)},
		Spec: historyv1.DeliverySpec{
			Endpoint: d.EndpointName, EndpointID: d.EndpointID, EventID: d.EventID, Field: d.Field, Tenant: d.Tenant, RedeliveryOf: d.RedeliveryOf,
		},
		Status: historyv1.DeliveryStatus{
			Phase: phases[d.Status], Attempt: int32(d.Last.Number), ResponseStatus: int32(d.Last.ResponseStatus), Error: printable(d.Error),
			ResolvedBy: d.ResolvedBy,
		},
	}
	if !d.NextRetryAt.IsZero() {
		out.Status.NextRetryAt = new(metav1.NewTime(d.NextRetryAt))
	}
	if d.Last.Number > 0 {
		out.Status.Attempts = []historyv1.Attempt{printableAttempt(&d.Last)}
	}
	return out
}

type deliveries struct {
	resource[*historyv1.Delivery]
}

func (*deliveries) NewList() runtime.Object { return &historyv1.DeliveryList{} }

func (*deliveries) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	return serve(ctx, func(c call) (runtime.Object, error) {
		d, attempts, err := c.History.Delivery(ctx, c.request, webhook.Scope{}, name)
		out := deliveryOf(&d)
		out.Status.Attempts = nil
		for i := range attempts {
			out.Status.Attempts = append(out.Status.Attempts, printableAttempt(&attempts[i]))
		}
		return out, err
	})
}

func (*deliveries) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	return serve(ctx, func(c call) (runtime.Object, error) {
		sel, possible := newSelection(ctx, options)
		list := &historyv1.DeliveryList{Items: []historyv1.Delivery{}}
		emit := keeping(ctx, c.request, history.DeliveryBytes, func(d *webhook.Delivery) {
			if item := deliveryOf(d); sel.matches(deliveryFields(item)) {
				list.Items = append(list.Items, *item)
			}
		})
		if !possible {
			return list, nil
		}
		if name := sel.exact(nameField); name != "" && sel.scope.Namespace != "" {
			d, _, err := c.History.Delivery(ctx, c.request, sel.scope, name)
			return list, named(emit, d, err)
		}
		end, err := c.History.Deliveries(ctx, c.request, history.DeliveryQuery{
			Scope: sel.scope, Limit: sel.limit, Cursor: sel.cursor, Status: webhook.Status(strings.ToLower(sel.exact(phaseField))),
			EndpointName: sel.exact("spec.endpoint"), EventID: sel.exact("spec.eventId"), Field: sel.exact("spec.field"), Tenant: sel.exact("spec.tenant"),
		}, emit)
		list.ListMeta = sel.listMeta(ctx, end)
		return list, err
	})
}

var deliveryColumns = columns([]string{"Endpoint", "Field", "Phase", "Attempts", "Response", "Age"}, []string{"Tenant", "Event", "Error"})

func (*deliveries) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	list, isList := object.(*historyv1.DeliveryList)
	if !isList {
		list = &historyv1.DeliveryList{Items: []historyv1.Delivery{*object.(*historyv1.Delivery)}}
	}
	table := &metav1.Table{ListMeta: list.ListMeta, ColumnDefinitions: deliveryColumns}
	for i := range list.Items {
		d := &list.Items[i]
		var response string
		switch {
		case strings.HasPrefix(d.Status.Error, admission.NotReadyPrefix):
			response = "not ready"
		case d.Status.Error != "":
			response = webhook.Cause(d.Status.Error, 0)
		case d.Status.ResponseStatus != 0:
			response = strconv.Itoa(int(d.Status.ResponseStatus))
		case d.Status.Phase == historyv1.DeliverySucceeded:
			response = "acknowledged"
		}
		table.Rows = append(table.Rows, metav1.TableRow{Object: runtime.RawExtension{Object: d}, Cells: []any{
			d.Name, d.Spec.Endpoint, cell(d.Spec.Field), string(d.Status.Phase), strconv.Itoa(int(d.Status.Attempt)), cell(response), age(d.CreationTimestamp),
			cell(d.Spec.Tenant), d.Spec.EventID, cell(d.Status.Error),
		}})
	}
	return table, nil
}

// deliveryUseCase acts on the delivery with an id, and returns the one that results.
type deliveryUseCase func(ctx context.Context, c call, id string) (webhook.Delivery, error)

func redeliver(ctx context.Context, c call, id string) (webhook.Delivery, error) {
	return c.History.Redeliver(ctx, c.request, id, "")
}

func retryDelivery(ctx context.Context, c call, id string) (webhook.Delivery, error) {
	return c.History.RetryDelivery(ctx, c.request, id)
}

func cancelDelivery(ctx context.Context, c call, id string) (webhook.Delivery, error) {
	return c.History.CancelDelivery(ctx, c.request, id)
}

// deliveryAction is a subresource whose create acts on one delivery.
type deliveryAction struct {
	resource[*historyv1.Delivery]

	run deliveryUseCase
}

func newDeliveryAction(run deliveryUseCase) *deliveryAction {
	return &deliveryAction{resource[*historyv1.Delivery]{"delivery"}, run}
}

func (a *deliveryAction) Create(
	ctx context.Context, name string, _ runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions,
) (runtime.Object, error) {
	return serve(ctx, func(c call) (runtime.Object, error) {
		if isDryRun(options) {
			return nil, errNoDryRun
		}
		d, err := a.run(ctx, c, name)
		return deliveryOf(&d), err
	})
}
