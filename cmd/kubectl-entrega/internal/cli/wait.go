package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

// defaultTimeout outlasts an attempt's default timeout, and ends before the first default retry.
const defaultTimeout = 30 * time.Second

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", defaultTimeout, "How long to wait")
}

// pause sleeps, unless the context ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// poll repeats check, less and less often, and reports whether it passed. It checks once more at the
// deadline rather than cut a request short, so that the caller's last reading is a whole one.
func poll(ctx context.Context, deadline time.Time, check func() (bool, error)) (bool, error) {
	for gap := 25 * time.Millisecond; ; gap = min(2*gap, time.Second/2) {
		if done, err := check(); done || err != nil || !time.Now().Before(deadline) {
			return done, err
		}
		if err := pause(ctx, min(gap, time.Until(deadline))); err != nil {
			return false, err
		}
	}
}

// awaitOperator returns an endpoint once it passes a check. what completes "the operator has not".
func (s *session) awaitOperator(
	ctx context.Context, name, what string, deadline time.Time, check func(*entregav1.WebhookEndpoint) bool,
) (*entregav1.WebhookEndpoint, error) {
	var obj *entregav1.WebhookEndpoint
	done, err := poll(ctx, deadline, func() (_ bool, err error) {
		obj, err = s.client.Endpoint(ctx, name)
		return err == nil && check(obj), err
	})
	if err == nil && !done {
		err = operatorAdvice("Check that it is running:").For(fmt.Errorf("timed out: the operator has not %s", what))
	}
	return obj, err
}

func operatorAdvice(text string) display.Advice {
	return display.Advise(text, []string{"kubectl", "get", "pods", "-n", "entrega-system"})
}
