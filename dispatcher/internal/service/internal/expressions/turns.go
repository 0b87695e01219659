package service

import (
	"context"
	"time"

	"github.com/entrega-dev/entrega/dispatcher/internal/fair"
	"github.com/entrega-dev/entrega/dispatcher/internal/webhook"
)

const expressionWaitTimeout = 4 * time.Second

// expressionTurns lets one caller at a time compile expressions, or apply a filter to a past event. That work only
// computes, so all callers together take one core for it and leave the others to publishing.
type expressionTurns struct{ pool *fair.Pool }

func newExpressionTurns(waited fair.Observer) expressionTurns {
	return expressionTurns{fair.NewPool("expressions", 1, waited)}
}

// run calls work in the owner's turn. work must take milliseconds, and wait for nothing.
func (t expressionTurns) run(ctx context.Context, owner fair.Owner, work func() error) error {
	if !t.pool.Acquire(ctx, owner, 1, expressionWaitTimeout) {
		return webhook.Errorf(webhook.Unavailable, "too many filters and transforms are being compiled or tried; make fewer requests at once")
	}
	defer t.pool.Release(owner, 1)
	err := work()
	if ctx.Err() != nil {
		// The work has stopped early, and its error says nothing about the expression.
		return webhook.Errorf(webhook.Unavailable, "the request ended before its filter or transform was judged")
	}
	return err
}
