package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

func newReactivateCommand(s *session) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "reactivate NAME",
		Short: "Turn a disabled endpoint back on",
		Long: `Turn a disabled endpoint back on, and wait until the operator has done so. The
failure count starts from 0. Nothing old is sent again by itself.`,
		Example: `  # Turn an endpoint back on, and send what it missed
  kubectl entrega reactivate crm
  kubectl entrega recover crm --since 24h`,
		Args:              takes(1, 1),
		ValidArgsFunction: s.completeOne(s.endpointNames),
		RunE: s.onEndpoint(func(ctx context.Context, name string) error {
			return s.reactivate(ctx, name, time.Now().Add(timeout))
		}),
	}
	addTimeoutFlag(cmd, &timeout)
	return s.findsEndpoint(cmd)
}

func (s *session) reactivate(ctx context.Context, name string, deadline time.Time) error {
	// Setting spec.active means nothing until the operator has set it to false for this activation.
	before, err := s.awaitOperator(ctx, name, "finished disabling "+name, deadline, func(obj *entregav1.WebhookEndpoint) bool {
		return !inactive(obj) || endpoint.Marked(obj) || endpoint.ReactivationRequested(obj)
	})
	if err != nil {
		return err
	}
	if !inactive(before) {
		return s.show(before, func() { s.out.Textf("%s is already active.", name) })
	}
	if err := s.client.Activate(ctx, name); err != nil {
		return err
	}
	after, err := s.awaitOperator(ctx, name, "reactivated "+name+" yet; the request stands", deadline, func(obj *entregav1.WebhookEndpoint) bool {
		return endpoint.Activation(obj) != endpoint.Activation(before)
	})
	if err != nil {
		return err
	}
	return s.show(after, func() {
		s.out.Textf("Reactivated %s.", name)
		s.out.Advice(display.Advise("Nothing old is sent again by itself. To send what it missed, run:", s.recoveryCommand(before)))
	})
}

func inactive(obj *entregav1.WebhookEndpoint) bool {
	return endpoint.Disabled(obj) || endpoint.Held(obj)
}

// recoveryCommand reaches a day further back than the disabling, to cover the failures that led to it.
func (s *session) recoveryCommand(obj *entregav1.WebhookEndpoint) []string {
	hours := 24
	if obj.Status.DisabledAt != nil {
		hours += max(0, int(time.Since(obj.Status.DisabledAt.Time).Hours()))
	}
	return s.entrega("recover", obj.Name, "--since", fmt.Sprintf("%dh", hours))
}
