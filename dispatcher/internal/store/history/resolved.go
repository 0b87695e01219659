package history

import (
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// resolutions finds the copies that have succeeded where deliveries failed. Nothing is stored for this.
// It keeps one copy for each failure, however often its event has been sent again.
type resolutions struct {
	// first has an entry for each failed delivery, which is nil until a copy is found.
	first map[eventAtEndpoint]*schema.Entry
}

type eventAtEndpoint struct{ event, endpoint int64 }

// read returns the statement that finds the copies, which is empty if none of the deliveries has failed.
func (r *resolutions) read(sql schema.SQL, refs []reader.DeliveryRef) database.Statement {
	var events, endpoints []int64
	r.first = map[eventAtEndpoint]*schema.Entry{}
	for i := range refs {
		if refs[i].Status() == webhook.Failed {
			events, endpoints = append(events, refs[i].Entry.EventPosition()), append(endpoints, refs[i].Target.Endpoint)
			r.first[eventAtEndpoint{refs[i].Entry.EventPosition(), refs[i].Target.Endpoint}] = nil
		}
	}
	var only int64
	if endpoints = slices.Compact(endpoints); len(endpoints) == 1 {
		only = endpoints[0]
	}
	return sql.SucceededCopiesOf(events, only, r.note)
}

func (r *resolutions) note(copied *schema.Entry) {
	for target := range copied.Targets() {
		key := eventAtEndpoint{copied.Event, target.Endpoint}
		if earlier, wanted := r.first[key]; wanted && earlier == nil {
			r.first[key] = copied
		}
	}
}

// of returns the id of the first copy of a failed delivery's event that has succeeded at the same endpoint, or "".
func (r *resolutions) of(codec *schema.Codec, ref *reader.DeliveryRef) string {
	copied := r.first[eventAtEndpoint{ref.Entry.EventPosition(), ref.Target.Endpoint}]
	if copied == nil || ref.Status() != webhook.Failed {
		return ""
	}
	for target := range copied.Targets() {
		if target.Endpoint == ref.Target.Endpoint {
			return codec.DeliveryID(copied, target)
		}
	}
	return ""
}
