package plugin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
)

func newStatusCommand(s *session) *cobra.Command {
	var selector string
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show endpoints' health, and what to do about it",
		Long: `Show the health of every endpoint, those in trouble first. With a name, show
one endpoint's backlog, its success rate and latency over the last day, its
failures by cause, and the next step to take.`,
		Example: `  # Every endpoint in the cluster
  kubectl entrega status -A

  # Why is this one failing?
  kubectl entrega status crm`,
		Args:              takes(0, 1),
		ValidArgsFunction: s.completeOne(s.endpointNames),
		RunE: s.onEndpoint(func(ctx context.Context, name string) error {
			switch {
			case name == "":
				return s.statusOfAll(ctx, selector)
			case selector != "":
				return errors.New("give a name or --selector, not both")
			default:
				return s.statusOfOne(ctx, name)
			}
		}),
	}
	s.addAllNamespacesFlag(cmd)
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "Show only endpoints with these labels")
	s.addTenantFlag(cmd, "Show only this tenant's endpoints")
	return s.findsEndpoint(cmd)
}

// statusOfOne shows what the endpoint itself says even if its history cannot be read, for that is
// when it is needed most.
func (s *session) statusOfOne(ctx context.Context, name string) error {
	obj, err := s.client.Endpoint(ctx, name)
	if err != nil {
		return err
	}
	report, err := s.client.Report(ctx, name)
	h := assess(obj, report, err)
	return cmp.Or(s.show(h, func() { s.printHealth(h) }), err)
}

func (s *session) statusOfAll(ctx context.Context, selector string) error {
	endpoints, err := s.client.EndpointsWith(ctx, selector, cluster.Tenant, string(s.tenant))
	if err != nil {
		return err
	}
	all := make([]health, len(endpoints))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := range endpoints {
		group.Go(func() error {
			obj := &endpoints[i]
			report, err := s.client.In(obj.Namespace).Report(ctx, obj.Name)
			all[i] = assess(obj, report, err)
			// The endpoint may have been deleted since the list, or be in a namespace that Entrega does not serve.
			if cluster.Missing(err) || s.allNamespaces && cluster.OutOfReach(err) {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	slices.SortStableFunc(all, func(a, b health) int {
		return cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State))
	})
	return cmp.Or(s.show(listOf(all), func() { s.printOverview(all) }), err)
}
