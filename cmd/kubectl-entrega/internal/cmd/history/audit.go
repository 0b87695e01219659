package history

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/jsonvalue"
)

type auditCommand struct {
	conn    *cli.Connection
	streams *cli.Streams
	finder  cli.Finder
	period
	limit                int
	actor, action, order cli.Word
}

func newAuditCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &auditCommand{conn: conn, streams: streams, finder: cli.Finder{Conn: conn}, period: newPeriod(clk.Now)}
	cmd := &cobra.Command{
		Use:   "audit [NAME]",
		Short: "Show who changed what, and when",
		Long: `Show the audit trail of one endpoint or of the namespace, newest first: changes
through REST or Kubernetes, reads of secrets and payloads, rotations, keys,
tokens, resends and erasures. A deleted endpoint is found by its id.

` + timeHelp,
		Example: `  # Who changed this URL?
  kubectl entrega audit crm
  kubectl entrega audit --tenant acme --since 7d
  kubectl entrega audit --actor user:ana --action payloads.read`,
		Args: cli.Takes(0, 1),
		RunE: c.conn.Online(func(ctx context.Context, args []string) error { return c.audit(ctx, strings.Join(args, "")) }),
	}
	cmd.Flags().IntVar(&c.limit, "limit", 50, "The most entries to show; 0 is no limit")
	cmd.Flags().Var(&c.actor, "actor", "Only this actor's entries, such as user:ana or key:backend")
	cmd.Flags().Var(&c.action, "action", "Only this action, such as secret.exported")
	cmd.Flags().Var(&c.order, "order", "asc for the oldest first (default desc)")
	cli.CompleteWith(cmd, "order", "asc", "desc")
	c.finder.AddTenantFlag(cmd, "Only entries about this tenant")
	c.addFlags(cmd)
	return c.finder.TakesEndpoint(cmd)
}

func (c *auditCommand) audit(ctx context.Context, endpoint string) error {
	if c.limit < 0 {
		return errNegativeLimit
	}
	filter, err := c.filter(ctx, &c.finder, endpoint)
	if err != nil {
		return err
	}
	query := cluster.AuditQuery{Filter: filter, Actor: string(c.actor), Action: string(c.action), Order: strings.ToLower(string(c.order))}
	entries, more, err := c.conn.Client.REST().Audit(ctx, query, c.limit)
	switch {
	case err != nil:
		return err
	case c.streams.Format != "":
		return c.streams.Out.Encode(c.streams.Format, page[cluster.AuditEntry]{cli.ListOf(entries), more})
	case len(entries) == 0:
		c.streams.Log.Textf("No audit entries found in %s.", c.conn.Where())
		return nil
	}
	ids := make([]string, len(entries))
	for i := range entries {
		ids[i] = entries[i].EndpointID
	}
	labels, err := endpointLabels(ctx, c.conn.Client.REST(), ids)
	if err != nil {
		return err
	}
	for _, e := range entries {
		c.printAuditEntry(e, labels[e.EndpointID])
	}
	if more && query.Order == "asc" {
		c.streams.Log.Textf("There may be newer ones. Raise --limit, or narrow the period.")
	} else {
		noteLimit(c.streams.Log, more)
	}
	return nil
}

// printAuditEntry prints wrapped lines, because a table would clip the names that the reader is looking for.
func (c *auditCommand) printAuditEntry(e cluster.AuditEntry, endpoint string) {
	text := e.Action
	if e.EndpointID != "" {
		text += " " + endpoint
	}
	if e.Tenant != "" {
		text += " (tenant " + e.Tenant + ")"
	}
	text += " by " + e.Actor
	if _, name, _ := strings.Cut(e.Actor, ":"); e.ActorName != "" && e.ActorName != name {
		text += " (" + e.ActorName + ")"
	}
	c.streams.Out.Hanging(e.At.Local().Format(time.DateTime)+"  ", text)
	for _, key := range slices.Sorted(maps.Keys(e.Changes)) {
		change := describeValue(e.Changes[key].To)
		if from := describeValue(e.Changes[key].From); from != noValue {
			change = from + " → " + change
		}
		c.streams.Out.Hanging("  "+display.Clip(key, 20)+": ", change)
	}
}

const noValue = "(none)"

func describeValue(value json.RawMessage) string {
	var text string
	if len(value) > 0 && json.Unmarshal(value, &text) != nil {
		return string(jsonvalue.Readable(value))
	}
	return cmp.Or(text, noValue)
}
