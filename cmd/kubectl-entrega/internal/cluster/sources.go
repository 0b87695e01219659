package cluster

import (
	"context"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
)

var eventSources = resource{name: "eventsources", role: "view"}

// Sources lists the EventSources.
func (c Client) Sources(ctx context.Context) (all []entregav1.EventSource, err error) {
	err = eachPage(ctx, c, c.entrega, eventSources, Selector{}, func(page *entregav1.EventSourceList) { all = append(all, page.Items...) })
	return all, err
}
