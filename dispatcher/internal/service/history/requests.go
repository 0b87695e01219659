package history

import (
	"context"
	"math"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/auth"
	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/admission"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/endpoints"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/expressions"
	"github.com/entrega-dev/entrega/dispatcher/internal/service/internal/trail"
	historystore "github.com/entrega-dev/entrega/dispatcher/internal/store/history"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
	"github.com/entrega-dev/entrega/internal/transform"
)

const (
	// rebuildTimeout bounds the transforms of one request, with their waits for a turn.
	rebuildTimeout = 20 * time.Second
	// maxBatchBytes is the highest that an endpoint's batch.maxBytes can be.
	maxBatchBytes = 4 << 20
	// bodyCopies is how many times over a reply holds a body, which it escapes as a JSON string.
	bodyCopies = 3
)

// PastAttempts is the part of the store that has what requests were made from.
type PastAttempts interface {
	PastAttempt(ctx context.Context, q historystore.PastAttemptQuery) (webhook.PastAttempt, error)
}

// RebuildRequest gives a past attempt's job its headers. It signs only with the secrets that it is given.
type RebuildRequest func(past *webhook.PastAttempt, job webhook.Job, secrets []string) (webhook.Request, error)

// Requests builds the requests of past attempts again. Every field is required.
type Requests struct {
	Store           PastAttempts
	Directory       endpoints.Directory
	Expressions     *expressions.Limiter
	Rebuild         RebuildRequest
	Trail           trail.Trail
	MaxPayloadBytes int
}

// Get returns what an attempt of a delivery has sent, or with the number 0 its latest attempt.
func (s *Requests) Get(ctx context.Context, r *admission.Request, deliveryID string, number int) (webhook.Request, error) {
	if err := beginRead(ctx, r, 8*maxAttemptBytes); err != nil {
		return webhook.Request{}, err
	}
	held := 0
	past, err := s.Store.PastAttempt(ctx, historystore.PastAttemptQuery{
		Scope: r.Caller.Scope, DeliveryID: deliveryID, Number: number,
		Reserve: func(bytes int) error {
			held = bytes
			return r.Memory.HoldForReply(ctx, (1+bodyCopies)*bytes)
		},
	})
	if err != nil {
		return webhook.Request{}, err
	}
	if past.Sent.Shape.Transform != nil {
		if err := s.transform(ctx, r, &past, held); err != nil {
			return webhook.Request{}, err
		}
	}
	job := joined(&past)
	// No signature is ever made for a body that was not sent.
	if past.Sent.BodySum != 0 && past.Sent.BodySum != webhook.BodySum(job.Payload) {
		return webhook.Request{}, notRepeatable()
	}
	request, err := s.Rebuild(&past, job, s.secretsFor(r, past.EndpointID))
	if err != nil {
		return webhook.Request{}, notRepeatable()
	}
	s.Trail.RecordPayloadsRead(ctx, &r.Caller, r.Caller.Scope.Namespace, past.Jobs[0].Tenant)
	return request, nil
}

func notRepeatable() error {
	return webhook.Errorf(webhook.Conflict, "the request cannot be shown: this release, with its present limits, does not make the same one from the settings of that time")
}

// secretsFor returns the endpoint's live secrets. A caller who may only read gets none, since a signed request can be replayed.
func (s *Requests) secretsFor(r *admission.Request, endpointID string) []string {
	switch e := s.Directory.ByID(endpointID); {
	case e == nil || r.Caller.Require(auth.Manage) != nil || !r.Caller.Scope.Sees(e.Namespace, e.Tenant):
		return nil
	case e.Credentials.Overlaps(r.Now()):
		return []string{e.Credentials.Secret, e.Credentials.Previous}
	default:
		return []string{e.Credentials.Secret}
	}
}

// transform passes each job through the transform of that time, in a turn of its own. payloadBytes is their size together.
func (s *Requests) transform(ctx context.Context, r *admission.Request, past *webhook.PastAttempt, payloadBytes int) error {
	ctx, cancel := context.WithTimeout(ctx, rebuildTimeout)
	defer cancel()
	owner := fair.Owner{Namespace: r.Caller.Scope.Namespace, Tenant: r.Caller.Scope.Tenant, Member: "(requests)"}
	var t *transform.Transform
	err := s.Expressions.Run(ctx, owner, func() (err error) {
		if t, err = transform.CompileContext(ctx, past.Sent.Shape.Transform, past.Sent.Batch != nil); err != nil {
			return notRepeatable()
		}
		return nil
	})
	for i, made := 0, 0; err == nil && i < len(past.Jobs); i++ {
		job := &past.Jobs[i]
		var failure error
		if err := s.Expressions.RunOnPayload(ctx, owner, len(job.Payload), func() { *job, _, failure = job.Transformed(t, s.MaxPayloadBytes) }); err != nil {
			return err
		}
		made += len(job.Payload)
		if failure != nil || i > 0 && made > maxBatchBytes {
			return notRepeatable()
		}
		err = r.Memory.HoldForReply(ctx, payloadBytes+(1+bodyCopies)*made)
	}
	return err
}

// joined returns the one job that was sent for an attempt's deliveries.
func joined(past *webhook.PastAttempt) webhook.Job {
	batch := past.Sent.Batch
	if batch == nil {
		past.Jobs[0].Attempt = past.Number
		return past.Jobs[0]
	}
	size := webhook.EmptyBatchBytes
	for i := range past.Jobs {
		size += past.Jobs[i].MemberBytes() + len(past.Jobs[i].Payload)
	}
	body := webhook.NewBatchBody(size)
	for i := range past.Jobs {
		body.Add(&past.Jobs[i], math.MaxInt)
	}
	job := body.Request(batch.ID)
	job.Attempt = batch.Attempt
	return job
}
