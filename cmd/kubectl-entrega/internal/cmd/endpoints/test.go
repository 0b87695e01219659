package plugin

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
)

func newTestCommand(s *session) *cobra.Command {
	var field word
	cmd := &cobra.Command{
		Use:   "test NAME",
		Short: "Send an endpoint one test request",
		Long: `Send an endpoint one signed entrega.test request now, and show the answer. It
works while the endpoint is inactive, and does not move its failure count.`,
		Example: `  # Reactivate an endpoint only if its receiver is back
  kubectl entrega test crm && kubectl entrega reactivate crm`,
		Args:              takes(1, 1),
		ValidArgsFunction: s.completeOne(s.endpointNames),
		RunE:              s.onEndpoint(func(ctx context.Context, name string) error { return s.test(ctx, name, string(field)) }),
	}
	cmd.Flags().Var(&field, "field", "Send the example of this EventType instead")
	return s.findsEndpoint(cmd)
}

func (s *session) test(ctx context.Context, name, field string) error {
	test, err := s.client.Test(ctx, name, field)
	if err != nil {
		return err
	}
	mark, attempt := "✓ ", test.Status.Attempt
	if !test.Status.Succeeded {
		mark, err = "✗ ", errors.New("the test failed")
	}
	return cmp.Or(s.show(test.Status, func() {
		s.out.Hanging(mark, name+": "+summarize(attempt))
		s.printExcerpt("  ", cmp.Or(attempt.Error, attempt.ResponseBody))
	}), err)
}
