package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	historyv1 "github.com/entrega-dev/entrega/api/history/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const (
	tailInterval = 500 * time.Millisecond
	// discoveryInterval is how often tail -A looks for new namespaces, which takes a list of all endpoints.
	discoveryInterval = 15 * time.Second
)

// tailedAttempt is what -o prints for each attempt.
type tailedAttempt struct {
	Namespace string `json:"namespace"`
	historyv1.ReportedAttempt
}

// follower reads the attempts of one or more namespaces.
type follower struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock

	endpoint     string
	failuresOnly bool
	// cursors has an entry for each namespace that is followed.
	cursors    map[string]string
	discovered time.Time
	// labels caches the results of label, by namespace and name.
	labels map[[2]string]string
}

func newTailCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	finder := &cli.Finder{Conn: conn}
	f := &follower{conn: conn, streams: streams, clock: clk, cursors: map[string]string{}, labels: map[[2]string]string{}}
	cmd := &cobra.Command{
		Use:   "tail [NAME]",
		Short: "Follow attempts as they happen",
		Long: `Follow the attempts of one endpoint or of a whole namespace, from now until
Ctrl-C. If the connection is lost, it goes on where it left off.`,
		Example: `  # Watch one endpoint
  kubectl entrega tail crm

  # Collect the ids of failing deliveries from every namespace
  kubectl entrega tail -A --failures -o json | jq -r .delivery`,
		Args: cli.Takes(0, 1),
		RunE: finder.OnEndpoint(func(ctx context.Context, name string) error {
			f.endpoint = name
			if name == "" && finder.Tenant != "" {
				return errors.New("--tenant only helps to find NAME; name one of the tenant's endpoints")
			}
			// Ctrl-C is how this command ends.
			if err := f.follow(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		}),
	}
	conn.AddAllNamespacesFlag(cmd)
	cmd.Flags().BoolVar(&f.failuresOnly, "failures", false, "Show only failed attempts")
	return finder.TakesEndpoint(cmd)
}

func (f *follower) follow(ctx context.Context) error {
	subject := "in " + f.conn.Where()
	if f.endpoint != "" {
		// A misspelt name would otherwise look like a quiet endpoint.
		if _, err := f.conn.Client.Endpoint(ctx, f.endpoint); err != nil {
			return err
		}
		subject = "to " + f.endpoint
	}
	if _, err := f.read(ctx); err != nil {
		return err
	}
	f.streams.Log.Textf("Following attempts %s. Ctrl-C stops.", subject)
	if f.streams.Format == "" {
		f.streams.Out.Row(f.widths(), "TIME", "RESULT", "TOOK", "TRY", "ENDPOINT", "FIELD")
	}

	for lost := false; f.streams.Out.Err() == nil; {
		more, err := f.read(ctx)
		switch {
		case err != nil && (ctx.Err() != nil || !cluster.Transient(err)):
			return err
		case err != nil && !lost:
			f.streams.Warnf("%s; trying again", err)
		case err == nil && lost:
			f.streams.Log.Textf("Connected again.")
		}
		lost = err != nil
		if !more {
			if err := cli.Pause(ctx, f.clock, tailInterval); err != nil {
				return err
			}
		}
	}
	return f.streams.Out.Err()
}

// read prints what is new, and reports whether more is waiting.
func (f *follower) read(ctx context.Context) (more bool, err error) {
	if err := f.discover(ctx); err != nil {
		return false, err
	}
	for _, namespace := range slices.Sorted(maps.Keys(f.cursors)) {
		report, err := f.conn.Client.In(namespace).History().Attempts(ctx, historyv1.AttemptReportSpec{Endpoint: f.endpoint, Cursor: f.cursors[namespace]})
		if f.conn.AllNamespaces && cluster.OutOfReach(err) {
			delete(f.cursors, namespace)
			continue
		} else if err != nil {
			return false, err
		}
		f.cursors[namespace], more = report.Cursor, more || report.HasMore
		for _, attempt := range report.Attempts {
			if attempt.Succeeded && f.failuresOnly {
				continue
			}
			tailed := tailedAttempt{namespace, attempt}
			if err := f.streams.Show(tailed, func() { f.print(tailed, f.label(ctx, namespace, attempt.Endpoint)) }); err != nil {
				return false, err
			}
		}
	}
	return more, nil
}

// discover makes cursors hold the namespaces to follow. An empty cursor starts from now.
func (f *follower) discover(ctx context.Context) (err error) {
	if f.clock.Since(f.discovered) < discoveryInterval {
		return nil
	}
	namespaces := []string{f.conn.Client.Namespace}
	if f.conn.AllNamespaces {
		if namespaces, err = f.conn.EndpointNamespaces(ctx); err != nil {
			return err
		}
	}
	cursors := make(map[string]string, len(namespaces))
	for _, namespace := range namespaces {
		cursors[namespace] = f.cursors[namespace]
	}
	f.cursors, f.discovered = cursors, f.clock.Now()
	return nil
}

func (f *follower) widths() []int {
	const fixed = 8 + 6 + 6 + 3 + 5*2
	rest := min(f.streams.Out.Width-fixed, 80)
	return []int{8, 6, 6, 3, rest / 2, rest - rest/2}
}

// label returns an endpoint's name, unless REST has generated it. Its tenant and display name then say more.
func (f *follower) label(ctx context.Context, namespace, name string) string {
	key := [2]string{namespace, name}
	if f.labels[key] == "" {
		f.labels[key] = name
		if obj, err := f.conn.Client.In(namespace).Endpoint(ctx, name); err == nil && endpoint.MadeByREST(obj) {
			f.labels[key] = strings.TrimSpace(obj.Spec.Tenant + " " + cmp.Or(obj.Spec.DisplayName, obj.Spec.ExternalID, name))
		}
	}
	return f.labels[key]
}

func (f *follower) print(a tailedAttempt, name string) {
	mark, status := "✓ ", "---"
	if !a.Succeeded {
		mark = "✗ "
	}
	if a.Attempt.ResponseStatus != 0 {
		status = fmt.Sprint(a.Attempt.ResponseStatus)
	} else if a.Succeeded {
		status = "ack"
	}
	if f.conn.AllNamespaces {
		name = a.Namespace + "/" + name
	}
	f.streams.Out.Row(f.widths(), a.Attempt.StartedAt.Local().Format(time.TimeOnly), mark+status,
		display.Latency(a.Attempt.DurationMs), fmt.Sprint(a.Attempt.Number), name, a.Field)
	if !a.Succeeded {
		f.streams.Out.Excerpt(strings.Repeat(" ", 10), a.Delivery+" "+cmp.Or(a.Attempt.Error, a.Attempt.ResponseBody))
	}
}
