package historyapi

import (
	"bytes"
	"context"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/dispatcher/internal/rawjson"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

func eventFields(e *historyv1.WebhookEvent) fields.Set {
	return fields.Set{nameField: e.Name, namespaceField: e.Namespace, "spec.field": e.Spec.Field, "spec.tenant": e.Spec.Tenant}
}

func eventOf(e *webhook.Event) *historyv1.WebhookEvent {
	return &historyv1.WebhookEvent{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.ID, CreationTimestamp: metav1.NewTime(e.CreatedAt)},
		Spec: printableEvent(historyv1.WebhookEventSpec{
			Field: e.Field, Tenant: e.Tenant, Payload: string(e.Payload), IdempotencyKey: e.IdempotencyKey, Tags: e.Tags,
		}),
	}
}

type events struct {
	resource[*historyv1.WebhookEvent]
}

func (*events) NewList() runtime.Object { return &historyv1.WebhookEventList{} }

func (*events) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	return serve(ctx, func(c call) (runtime.Object, error) {
		e, err := c.History.Event(ctx, c.request, webhook.Scope{}, name)
		if err == nil {
			err = c.request.Memory.Keep(ctx, history.EventBytes(&e))
		}
		return eventOf(&e), err
	})
}

func (*events) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	return serve(ctx, func(c call) (runtime.Object, error) {
		sel, possible := newSelection(ctx, options)
		list := &historyv1.WebhookEventList{Items: []historyv1.WebhookEvent{}}
		emit := keeping(ctx, c.request, history.EventBytes, func(e *webhook.Event) {
			if item := eventOf(e); sel.matches(eventFields(item)) {
				list.Items = append(list.Items, *item)
			}
		})
		if !possible {
			return list, nil
		}
		if name := sel.exact(nameField); name != "" && sel.scope.Namespace != "" {
			e, err := c.History.Event(ctx, c.request, sel.scope, name)
			return list, named(emit, e, err)
		}
		end, err := c.History.Events(ctx, c.request, history.EventQuery{
			Scope: sel.scope, Limit: sel.limit, Cursor: sel.cursor, Field: sel.exact("spec.field"), Tenant: sel.exact("spec.tenant"),
		}, emit)
		list.ListMeta = sel.listMeta(ctx, end)
		return list, err
	})
}

func (*events) Create(ctx context.Context, object runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return serve(ctx, func(c call) (runtime.Object, error) {
		event := object.(*historyv1.WebhookEvent)
		spec := event.Spec
		if spec.Tenant == "" && namesTenant(requestBody(ctx)) {
			return nil, webhook.EmptyTenant("spec.tenant")
		}
		payload, err := rawjson.Value([]byte(spec.Payload))
		if err != nil {
			return nil, webhook.Errorf(webhook.Invalid, "spec.payload: %s", err)
		}
		p := webhook.Publication{Field: spec.Field, Tenant: spec.Tenant, Payload: payload, IdempotencyKey: spec.IdempotencyKey, Tags: spec.Tags}
		event.Spec = printableEvent(spec)
		if isDryRun(options) {
			return event, c.Publishing.Check(ctx, c.request, p)
		}
		receipt, err := c.Publishing.Publish(ctx, c.request, p)
		for _, text := range receipt.Warnings {
			warning.AddWarning(ctx, "", text)
		}
		return &historyv1.WebhookEvent{
			ObjectMeta: metav1.ObjectMeta{Namespace: request.NamespaceValue(ctx), Name: receipt.EventID, CreationTimestamp: metav1.NewTime(receipt.CreatedAt)},
			Spec:       event.Spec, Status: historyv1.WebhookEventStatus{DeliveryIDs: receipt.DeliveryIDs},
		}, err
	})
}

// namesTenant reports whether a manifest has a spec.tenant that is not null. The decoded object cannot tell an
// empty one from none.
func namesTenant(manifest []byte) bool {
	var event struct {
		Spec struct {
			Tenant *string `json:"tenant"`
		} `json:"spec"`
	}
	return yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifest), bytes.MinRead).Decode(&event) == nil && event.Spec.Tenant != nil
}

var eventColumns = columns([]string{"Field", "Tenant", "Bytes", "Age"}, nil)

func (*events) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	list, isList := object.(*historyv1.WebhookEventList)
	if !isList {
		list = &historyv1.WebhookEventList{Items: []historyv1.WebhookEvent{*object.(*historyv1.WebhookEvent)}}
	}
	table := &metav1.Table{ListMeta: list.ListMeta, ColumnDefinitions: eventColumns}
	for i := range list.Items {
		e := &list.Items[i]
		table.Rows = append(table.Rows, metav1.TableRow{Object: runtime.RawExtension{Object: e}, Cells: []any{
			e.Name, cell(e.Spec.Field), cell(e.Spec.Tenant), strconv.Itoa(len(e.Spec.Payload)), age(e.CreationTimestamp),
		}})
	}
	return table, nil
}
