package plugin

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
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

func newSourcesCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sources",
		Short: "Show the outboxes and brokers that events are read from",
		Long: `Show each EventSource with its backlog and its rejected messages, and why any
cannot be read. The figures may be half a minute old.`,
		Example: "  kubectl entrega sources -A",
		Args:    takes(0, 0),
		RunE:    s.online(func(ctx context.Context, _ []string) error { return s.sources(ctx) }),
	}
	s.addAllNamespacesFlag(cmd)
	return cmd
}

func assessSource(obj *entregav1.EventSource) sourceHealth {
	h := sourceHealth{Namespace: obj.Namespace, Name: obj.Name, Kind: brokerurl.KindOf(obj.Spec.URL), Status: obj.Status}
	ready := meta.FindStatusCondition(obj.Status.Conditions, entregav1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != obj.Generation {
		h.State, h.problem = string(stateUnknown), "No dispatcher has reported on this spec yet."
	} else if h.State = ready.Reason; !meta.IsStatusConditionTrue(obj.Status.Conditions, entregav1.ConditionReady) {
		h.problem = ready.Message
	}
	return h
}

func (s *session) sources(ctx context.Context) error {
	objects, err := s.client.Sources(ctx)
	if err != nil {
		return err
	}
	all := make([]sourceHealth, len(objects))
	for i := range objects {
		all[i] = assessSource(&objects[i])
	}
	return s.show(listOf(all), func() { s.printSources(all) })
}

func (s *session) printSources(all []sourceHealth) {
	if len(all) == 0 {
		s.log.Textf("No sources found in %s.", s.where())
		return
	}
	rows, rejecting := [][]string{{"NAMESPACE", "NAME", "KIND", "STATE", "BACKLOG", "REJECTED", "LAST EVENT", "HOST"}}, ""
	for _, h := range all {
		backlog, last := "unknown", "-"
		if !h.Status.BacklogUnknown {
			backlog = display.Number(h.Status.Backlog)
		}
		if at := h.Status.LastEventAt; at != nil {
			last = display.Age(at.Time) + " ago"
		}
		if h.Status.Rejected > 0 {
			rejecting = h.Namespace
		}
		rows = append(rows, []string{
			h.Namespace, h.Name, string(h.Kind), h.State, backlog, display.Number(h.Status.Rejected), last, cmp.Or(h.Status.Host, "-"),
		})
	}
	s.printTable(display.Layout{Clip: []string{"HOST"}, Drop: []string{"HOST", "KIND"}}, rows)
	for _, h := range all {
		if h.problem != "" {
			s.log.Line("")
			s.log.Textf("%s/%s: %s", h.Namespace, h.Name, h.problem)
		}
	}
	if rejecting != "" {
		command := s.entrega("search", "--field", "entrega.source.rejected", "-o", "yaml")
		if s.allNamespaces {
			command = append(command, "-n", rejecting)
		}
		s.log.Line("")
		s.log.Advice(display.Advise("For the rejected messages and their causes, run:", command))
	}
}

func newOutboxSchemaCommand(s *session) *cobra.Command {
	table := word(outbox.DefaultTable)
	cmd := &cobra.Command{
		Use:   "outbox-schema",
		Short: "Print the SQL that creates an outbox table",
		Long: `Print the statements that create an outbox in your product's PostgreSQL, version
13 or later. They may be run again. This needs no cluster.`,
		Example: `  kubectl entrega outbox-schema | psql "$SHOP_DATABASE"`,
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			name := strings.TrimSpace(string(table))
			if err := outbox.CheckTable(name); err != nil {
				return fmt.Errorf("--table %w", err)
			}
			sql := outbox.Schema(name)
			return s.show(map[string]string{"sql": sql}, func() { s.out.File(sql) })
		},
	}
	cmd.Flags().Var(&table, "table", "The table's name")
	return cmd
}
