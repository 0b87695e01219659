package registry

import (
	"context"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/expr"
)

// Wanted reports for each endpoint whether it subscribes to an event and its filter, if any, passes that.
// It decodes the payload once at most, in the owner's turn.
func (r *Registry) Wanted(ctx context.Context, owner fair.Owner, e *webhook.Event, endpoints []*Entry) (map[*Entry]bool, error) {
	release, err := r.ReserveDecoding(ctx, owner, len(e.Payload))
	if err != nil {
		return nil, err
	}
	defer release()
	var yielder fair.Yielder
	event, wanted := expr.NewEvent(e.Field, e.Tenant, e.Payload), make(map[*Entry]bool, len(endpoints))
	for _, endpoint := range endpoints {
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !endpoint.Subscribes(e.Field) || endpoint.FilterError() != nil:
		case endpoint.filter == nil:
			wanted[endpoint] = true
		default:
			verdict := endpoint.filter.program.Evaluate(event)
			wanted[endpoint] = verdict.Match && verdict.Err == nil
			yielder.Did(verdict.Cost)
		}
	}
	return wanted, nil
}
