// Package expressions bounds the work that requests cause by compiling and trying filters and transforms.
package expressions

import (
	"context"
	"runtime"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const (
	turnTimeout = 4 * time.Second
	// maxTrials is how many previews, tests and explanations of routing evaluate expressions at once.
	maxTrials    = 4
	trialTimeout = 2 * time.Second
)

// Decoder shares the memory in which payloads are decoded.
type Decoder interface {
	TryDecoding(ctx context.Context, owner fair.Owner, size int) (release func(), ok bool)
}

// Limiter lets one caller at a time compile expressions, or apply a filter to a past event. That work only
// computes, so all callers together take one core for it and leave the others to publishing.
type Limiter struct {
	// Trials has a slot for each request that tries expressions on a payload.
	Trials *fair.Pool

	turns   *fair.Pool
	decoder Decoder
}

// NewLimiter returns a limiter.
func NewLimiter(decoder Decoder, waited fair.Observer) *Limiter {
	return &Limiter{Trials: fair.NewPool("previews", maxTrials, waited), turns: fair.NewPool("expressions", 1, waited), decoder: decoder}
}

// Run calls work in the owner's turn. work must take milliseconds, and wait for nothing.
func (l *Limiter) Run(ctx context.Context, owner fair.Owner, work func() error) error {
	if !l.turns.Acquire(ctx, owner, 1, turnTimeout) {
		return webhook.Errorf(webhook.Unavailable, "too many filters and transforms are being compiled or tried; make fewer requests at once")
	}
	defer l.turns.Release(owner, 1)
	err := work()
	if ctx.Err() != nil {
		// The work has stopped early, and its error says nothing about the expression.
		return webhook.Errorf(webhook.Unavailable, "the request ended before its filter or transform was judged")
	}
	return err
}

// RunOnPayload calls judge, which applies a filter to a payload of that size, when the owner has memory and a turn for it.
func (l *Limiter) RunOnPayload(ctx context.Context, owner fair.Owner, size int, judge func()) error {
	release, ok := l.decoder.TryDecoding(ctx, owner, size)
	if !ok {
		return NoRoomToDecode()
	}
	defer release()
	// Go would let a run of filters keep its core for 10 ms at a time.
	defer runtime.Gosched()
	return l.Run(ctx, owner, func() error {
		judge()
		return nil
	})
}

// BeginTrial waits until a caller's expressions may run on a payload of that size.
func (l *Limiter) BeginTrial(ctx context.Context, owner fair.Owner, size int) (release func(), err error) {
	if !l.Trials.Acquire(ctx, owner, 1, trialTimeout) {
		return nil, webhook.Errorf(webhook.Unavailable, "too many previews are running; make fewer at once")
	}
	endDecoding, ok := l.decoder.TryDecoding(ctx, owner, size)
	if !ok {
		l.Trials.Release(owner, 1)
		return nil, NoRoomToDecode()
	}
	return func() {
		endDecoding()
		l.Trials.Release(owner, 1)
	}, nil
}

// NoRoomToDecode returns a new error each time, because a batch adds the index of its event to the message.
func NoRoomToDecode() *webhook.Error {
	return &webhook.Error{Kind: webhook.Unavailable,
		Message: "payload: too many large payloads are being decoded for schemas, tags and filters; send fewer at once"}
}
