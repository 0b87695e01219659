package history

import (
	"slices"

	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/database"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/reader"
	"github.com/entrega-dev/entrega/dispatcher/internal/store/internal/schema"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

// resolutions finds the copies that have succeeded where deliveries failed. Nothing is stored for this.
type resolutions struct{ copies []schema.Entry }

// read returns the statement that finds the copies, which is empty if none of the deliveries has failed.
func (r *resolutions) read(sql schema.SQL, refs []reader.DeliveryRef) database.Statement {
	var events, endpoints []int64
	for i := range refs {
		if refs[i].Status() == webhook.Failed {
			events, endpoints = append(events, refs[i].Entry.EventPosition()), append(endpoints, refs[i].Target.Endpoint)
		}
	}
	var only int64
	if endpoints = slices.Compact(endpoints); len(endpoints) == 1 {
		only = endpoints[0]
	}
	return sql.SucceededCopiesOf(events, only, &r.copies)
}

// of returns the id of the first copy of a failed delivery's event that has succeeded at the same endpoint, or "".
func (r *resolutions) of(codec *schema.Codec, ref *reader.DeliveryRef) string {
	if ref.Status() != webhook.Failed {
		return ""
	}
	for i := range r.copies {
		if e := &r.copies[i]; e.Event == ref.Entry.EventPosition() {
			for target := range e.Targets() {
				if target.Endpoint == ref.Target.Endpoint {
					return codec.DeliveryID(e, target)
				}
			}
		}
	}
	return ""
}
