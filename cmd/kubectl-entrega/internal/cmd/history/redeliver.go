package plugin

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

func newRedeliverCommand(s *session) *cobra.Command {
	var wait bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "redeliver ID...",
		Short: "Send deliveries again",
		Long: `Send deliveries again, and wait for the outcome. Each gets a new id and a fresh
cycle of attempts. The original does not change.`,
		Example: `  # Find a failed delivery, and send it again
  kubectl get deliveries --field-selector status.phase=Failed
  kubectl entrega redeliver whd_01J8ZM4T5R7N8M1ABV0W9X2Y3Q`,
		Args: takes(1, unlimited),
		RunE: s.online(func(ctx context.Context, ids []string) error { return s.redeliver(ctx, ids, wait, timeout) }),
	}
	cmd.Flags().BoolVar(&wait, "wait", true, "Show each outcome, and fail unless all succeed")
	addTimeoutFlag(cmd, &timeout)
	return cmd
}

func (s *session) redeliver(ctx context.Context, ids []string, wait bool, timeout time.Duration) error {
	copies, errs := s.copyDeliveries(ctx, ids)
	if len(copies) == 0 {
		return errors.Join(errs...)
	}
	var outcomes []*historyv1.Delivery
	if wait {
		names := make([]string, len(copies))
		for i, delivery := range copies {
			names[i] = delivery.Name
		}
		if settled, err := s.awaitOutcomes(ctx, names, timeout); err != nil {
			errs = append(errs, fmt.Errorf("the deliveries were made, but their outcome is unknown: %w", err))
		} else {
			copies, outcomes = settled, settled
		}
	}
	err := s.show(listOf(copies), func() { s.printOutcomes(outcomes) })
	return errors.Join(append(errs, err, s.judge(outcomes))...)
}

// copyDeliveries goes on past a refusal that concerns one id, and stops at one that all would meet.
func (s *session) copyDeliveries(ctx context.Context, args []string) (copies []*historyv1.Delivery, errs []error) {
	for _, id := range deliveryIDs(args) {
		delivery, err := s.client.Redeliver(ctx, id)
		switch {
		case err == nil:
			if copies = append(copies, delivery); s.format == "" {
				s.out.Textf("Redelivered %s as %s.", id, delivery.Name)
			}
		case apierrors.IsConflict(err):
			errs = append(errs, s.explainConflict(ctx, id, err))
		case cluster.Missing(err):
			errs = append(errs, err)
		default:
			return copies, append(errs, err)
		}
	}
	return copies, errs
}

// explainConflict adds the endpoint's name, for the refusal gives only its id.
func (s *session) explainConflict(ctx context.Context, id string, refusal error) error {
	refusal = fmt.Errorf("%s: %w", id, refusal)
	original, err := s.client.Delivery(ctx, id)
	if err != nil {
		return refusal
	}
	return display.Advise("For the endpoint's state and the next step, run:", s.entrega("status", original.Spec.Endpoint)).For(refusal)
}

// deliveryIDs also takes the form that "kubectl get -o name" prints, and drops repeats.
func deliveryIDs(args []string) []string {
	var ids []string
	for _, arg := range args {
		if id := path.Base(arg); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}
