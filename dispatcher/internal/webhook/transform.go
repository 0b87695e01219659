package webhook

import (
	"time"

	"github.com/entrega-dev/entrega/internal/transform"
)

// TransformFailure is the error of a delivery whose endpoint's transform could not be applied.
func TransformFailure(err error) string { return "Transformation failed: " + err.Error() }

// EventTime is when the event was published, to the millisecond. Unlike CreatedAt, a redelivery does not move it.
func (j *Job) EventTime() time.Time { return timeOfID(j.EventID, j.CreatedAt) }

// Transformed returns the job as it is to be sent, and the work done.
func (j Job) Transformed(t *transform.Transform, maxBytes int) (_ Job, cost int, err error) {
	out, err := t.Apply(&transform.Event{ID: j.EventID, Field: j.Field, Tenant: j.Tenant, CreatedAt: j.EventTime(), Payload: j.Payload}, maxBytes)
	j.Payload, j.ContentType, j.Header = out.Body, out.ContentType, out.Header
	return j, out.Cost, err
}
