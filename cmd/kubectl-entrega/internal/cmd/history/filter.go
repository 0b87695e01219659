package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
)

const timeHelp = `A time is a duration ago (90m, 24h, 7d), a local date with or without a time of
day (2026-07-27, "2026-07-27 14:00"), or RFC 3339 (2026-07-27T14:00:00Z).`

// period is the flags --since and --until.
type period struct{ since, until timeFlag }

func (p *period) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(&p.since, "since", "The start of the period")
	cmd.Flags().Var(&p.until, "until", "The end of the period, exclusive (default now)")
}

// filter joins a period, --tenant and an endpoint, which may be empty.
func (s *session) filter(ctx context.Context, p period, endpoint string) (f cluster.Filter, err error) {
	if !p.until.IsZero() && !p.until.After(p.since.Time) {
		return f, fmt.Errorf("--until (%s) must be later than --since (%s)", &p.until, &p.since)
	}
	f = cluster.Filter{Tenant: string(s.tenant), Since: p.since.Time, Until: p.until.Time}
	f.EndpointID, err = s.endpointID(ctx, endpoint)
	return f, err
}

var errNegativeLimit = errors.New("--limit must be 0, for no limit, or more")

// inParallel runs a function for each index below n, and stops at the first error.
func inParallel(ctx context.Context, n int, run func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return run(running, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// endpointLabels returns what people call each endpoint. One that was deleted keeps its id.
func (s *session) endpointLabels(ctx context.Context, ids []string) (map[string]string, error) {
	labels := map[string]string{"": "-"}
	var distinct []string
	for _, id := range ids {
		if labels[id] == "" {
			labels[id], distinct = id, append(distinct, id)
		}
	}
	var mu sync.Mutex
	return labels, inParallel(ctx, len(distinct), func(ctx context.Context, i int) error {
		label, err := s.client.EndpointLabel(ctx, distinct[i])
		if cluster.Missing(err) {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		labels[distinct[i]] = label
		return err
	})
}
