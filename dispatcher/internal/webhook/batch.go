package webhook

import (
	"strings"

	"github.com/entrega-dev/entrega/internal/expr"
	"github.com/entrega-dev/entrega/internal/transform"
)

// FieldBatch stands in a request's headers for the fields of a batch's members.
const FieldBatch = "entrega.batch"

// Batch is the deliveries that go together on every attempt. It is stored before the first.
type Batch struct {
	ID string
	// Members are positions, in order.
	Members []int64
	// Bytes is the size of their payloads together.
	Bytes int
}

const (
	batchStart, batchEnd = `{"data":[`, `]}`
	// EmptyBatchBytes and each member's MemberBytes add up to the size of a batch's body.
	EmptyBatchBytes = len(batchStart) + len(batchEnd) - len(",")
)

// MemberBytes is what a job adds to a batch's body beside its payload.
func (j *Job) MemberBytes() int {
	const fixed = len(`{"id":"","deliveryId":"","field":"","createdAt":"","payload":},`) + len(transform.TimeLayout)
	return fixed + len(j.EventID) + len(j.DeliveryID) + len(j.Field) + strings.Count(j.Field, `"`) + strings.Count(j.Field, `\`)
}

// BatchBody is the body of a batch as it grows.
type BatchBody struct {
	text    []byte
	request Job
}

// NewBatchBody has room for size bytes.
func NewBatchBody(size int) *BatchBody {
	return &BatchBody{text: append(make([]byte, 0, size), batchStart...)}
}

// Add reports false, and adds nothing, if a member would take the body past maxBytes. The first always fits.
func (b *BatchBody) Add(member *Job, maxBytes int) bool {
	switch {
	case b.request.Members == 0:
		b.request.Tenant, b.request.CreatedAt = member.Tenant, member.CreatedAt
	case len(b.text)+member.MemberBytes()+len(member.Payload)+len(batchEnd) > maxBytes:
		return false
	default:
		b.text = append(b.text, ',')
	}
	t := append(append(append(b.text, `{"id":"`...), member.EventID...), `","deliveryId":"`...)
	t = expr.AppendQuoted(append(append(t, member.DeliveryID...), `","field":`...), member.Field)
	t = member.EventTime().AppendFormat(append(t, `,"createdAt":"`...), transform.TimeLayout)
	b.text = append(append(append(t, `","payload":`...), member.Payload...), '}')
	b.request.Members, b.request.Attempt = b.request.Members+1, max(b.request.Attempt, member.Attempt)
	return true
}

// Size is the memory that the body takes.
func (b *BatchBody) Size() int { return cap(b.text) }

// Request ends the body, and returns what is sent in place of the members.
func (b *BatchBody) Request(id string) Job {
	b.text = append(b.text, batchEnd...)
	job := b.request
	job.DeliveryID, job.EventID, job.Field, job.Payload = id, id, FieldBatch, b.text
	return job
}
