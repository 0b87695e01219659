package webhook

import (
	"fmt"
	"hash/fnv"

	"github.com/entrega-dev/entrega/internal/endpoint"
)

// BatchCap is the size that an endpoint's batches keep to, because its receiver has refused a larger one.
// The zero value is no cap.
type BatchCap struct {
	Bytes int
	// Settings is a hash of the URL and the limits under which the batch was refused. A change of those lifts the cap.
	Settings int64
}

// NewBatchCap returns a cap that holds for the endpoint as it is now.
func NewBatchCap(ep *Endpoint, bytes int) BatchCap {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%d %d %s", ep.Policy.Batch.MaxEvents, ep.Policy.Batch.MaxBytes, ep.URL)
	return BatchCap{Bytes: bytes, Settings: int64(hash.Sum64())}
}

// Tightened returns the cap that holds after a further refusal. Requests that were in flight together may end in any order.
func (c BatchCap) Tightened(next BatchCap) BatchCap {
	if c.Settings == next.Settings {
		next.Bytes = min(next.Bytes, c.Bytes)
	}
	return next
}

// Limits returns the limits of an endpoint's new batches.
func (c BatchCap) Limits(ep *Endpoint) endpoint.BatchLimits {
	limits := ep.Policy.Batch
	if c.Bytes > 0 && c == NewBatchCap(ep, c.Bytes) {
		limits.MaxBytes = min(limits.MaxBytes, c.Bytes)
	}
	return limits
}
