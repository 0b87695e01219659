// Package sources has the commands for the outboxes and brokers that events are read from: sources and outbox-schema.
package sources

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cli"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint/brokerurl"
	"github.com/entrega-dev/entrega/internal/outbox"
)

// sourceHealth is what -o prints for sources. It leaves the spec out, as status does.
type sourceHealth struct {
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Kind      brokerurl.Kind `json:"kind"`
	// State is the reason of the Ready condition, or Unknown.
	State  string                      `json:"state"`
	Status entregav1.EventSourceStatus `json:"status"`

	problem string
}

// Commands returns the package's commands.
func Commands(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) []*cobra.Command {
	return []*cobra.Command{newSourcesCommand(conn, streams, clk), newOutboxSchemaCommand(streams)}
}

type sourcesCommand struct {
	conn    *cli.Connection
	streams *cli.Streams
	clock   clock.Clock
}

func newSourcesCommand(conn *cli.Connection, streams *cli.Streams, clk clock.Clock) *cobra.Command {
	c := &sourcesCommand{conn: conn, streams: streams, clock: clk}
	cmd := &cobra.Command{
		Use:   "sources",
		Short: "Show the outboxes and brokers that events are read from",
		Long: `Show each EventSource with its backlog and its rejected messages, and why any
cannot be read. The figures may be half a minute old.`,
		Example: "  kubectl entrega sources -A",
		Args:    cli.Takes(0, 0),
		RunE:    c.conn.Online(func(ctx context.Context, _ []string) error { return c.sources(ctx) }),
	}
	c.conn.AddAllNamespacesFlag(cmd)
	return cmd
}

func assessSource(obj *entregav1.EventSource) sourceHealth {
	h := sourceHealth{Namespace: obj.Namespace, Name: obj.Name, Kind: brokerurl.KindOf(obj.Spec.URL), Status: obj.Status}
	ready := meta.FindStatusCondition(obj.Status.Conditions, entregav1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != obj.Generation {
		h.State, h.problem = "Unknown", "No dispatcher has reported on this spec yet."
		return h
	}
	h.State = ready.Reason
	if !meta.IsStatusConditionTrue(obj.Status.Conditions, entregav1.ConditionReady) {
		h.problem = ready.Message
	}
	return h
}

func (c *sourcesCommand) sources(ctx context.Context) error {
	objects, err := c.conn.Client.Sources(ctx)
	if err != nil {
		return err
	}
	all := make([]sourceHealth, len(objects))
	for i := range objects {
		all[i] = assessSource(&objects[i])
	}
	return c.streams.Show(cli.ListOf(all), func() { c.printSources(all) })
}

func (c *sourcesCommand) printSources(all []sourceHealth) {
	if len(all) == 0 {
		c.streams.Log.Textf("No sources found in %s.", c.conn.Where())
		return
	}
	rows, rejecting := [][]string{{"NAMESPACE", "NAME", "KIND", "STATE", "BACKLOG", "REJECTED", "LAST EVENT", "HOST"}}, ""
	for _, h := range all {
		backlog, last := "unknown", "-"
		if !h.Status.BacklogUnknown {
			backlog = display.Number(h.Status.Backlog)
		}
		if at := h.Status.LastEventAt; at != nil {
			last = display.Age(c.clock, at.Time) + " ago"
		}
		if h.Status.Rejected > 0 {
			rejecting = h.Namespace
		}
		rows = append(rows, []string{
			h.Namespace, h.Name, string(h.Kind), h.State, backlog, display.Number(h.Status.Rejected), last, cmp.Or(h.Status.Host, "-"),
		})
	}
	c.streams.Out.Table(display.Layout{Clip: []string{"HOST"}, Drop: []string{"HOST", "KIND"}, HideFirst: !c.conn.AllNamespaces}, rows)
	for _, h := range all {
		if h.problem != "" {
			c.streams.Log.Line("")
			c.streams.Log.Textf("%s/%s: %s", h.Namespace, h.Name, h.problem)
		}
	}
	if rejecting != "" {
		command := c.conn.Entrega("search", "--field", "entrega.source.rejected", "-o", "yaml")
		if c.conn.AllNamespaces {
			command = append(command, "-n", rejecting)
		}
		c.streams.Log.Line("")
		c.streams.Log.Advice(display.Advise("For the rejected messages and their causes, run:", command))
	}
}

func newOutboxSchemaCommand(streams *cli.Streams) *cobra.Command {
	table := cli.Word(outbox.DefaultTable)
	cmd := &cobra.Command{
		Use:   "outbox-schema",
		Short: "Print the SQL that creates an outbox table",
		Long: `Print the statements that create an outbox in your product's PostgreSQL, version
13 or later. They may be run again. This needs no cluster.`,
		Example: `  kubectl entrega outbox-schema | psql "$SHOP_DATABASE"`,
		Args:    cli.Takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			name := strings.TrimSpace(string(table))
			if err := outbox.CheckTable(name); err != nil {
				return fmt.Errorf("--table %w", err)
			}
			sql := outbox.Schema(name)
			return streams.Show(map[string]string{"sql": sql}, func() { streams.Out.File(sql) })
		},
	}
	cmd.Flags().Var(&table, "table", "The table's name")
	return cmd
}
