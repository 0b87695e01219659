package reader

import (
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// IsMissed reports whether an event, given with its deliveries to one endpoint, is one that a recovery sends again.
func IsMissed(deliveries []DeliveryRef) bool {
	return !IsCancelled(deliveries) && !slices.ContainsFunc(deliveries, func(d DeliveryRef) bool { return d.Status() != webhook.Failed })
}

// IsCancelled reports whether the last to end of an event's deliveries to one endpoint was cancelled. They are given by
// position, which settles a tie. Cancelling a spare copy thus does not hide the later failure of another delivery.
func IsCancelled(deliveries []DeliveryRef) bool {
	var last schema.State
	for i := range deliveries {
		if state := deliveries[i].State; state.EndedAt >= last.EndedAt {
			last = state
		}
	}
	return last.Status == schema.Cancelled
}
