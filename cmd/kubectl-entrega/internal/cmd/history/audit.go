package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
)

func newAuditCommand(s *session) *cobra.Command {
	var (
		p     period
		limit int
	)
	cmd := &cobra.Command{
		Use:   "audit [NAME]",
		Short: "Show who changed what, and when",
		Long: `Show the audit trail of one endpoint or of the namespace, newest first: changes
through REST or Kubernetes, secret reads, rotations, tokens, recoveries and
erasures. A deleted endpoint is found by its id.

` + timeHelp,
		Example: `  # Who changed this URL?
  kubectl entrega audit crm
  kubectl entrega audit --tenant acme --since 7d`,
		Args:              takes(0, 1),
		ValidArgsFunction: s.completeOne(s.endpointNames),
		RunE:              s.online(func(ctx context.Context, args []string) error { return s.audit(ctx, strings.Join(args, ""), p, limit) }),
	}
	cmd.Flags().IntVar(&limit, "limit", 50, "The most entries to show; 0 is no limit")
	s.addTenantFlag(cmd, "Only entries about this tenant")
	p.addFlags(cmd)
	return s.findsEndpoint(cmd)
}

func (s *session) audit(ctx context.Context, endpoint string, p period, limit int) error {
	if limit < 0 {
		return errNegativeLimit
	}
	filter, err := s.filter(ctx, p, endpoint)
	if err != nil {
		return err
	}
	entries, more, err := s.client.Audit(ctx, filter, limit)
	switch {
	case err != nil:
		return err
	case s.format != "":
		return s.out.Encode(s.format, page[cluster.AuditEntry]{listOf(entries), more})
	case len(entries) == 0:
		s.log.Textf("No audit entries found in %s.", s.where())
		return nil
	}
	ids := make([]string, len(entries))
	for i := range entries {
		ids[i] = entries[i].EndpointID
	}
	labels, err := s.endpointLabels(ctx, ids)
	if err != nil {
		return err
	}
	for _, e := range entries {
		s.printAuditEntry(e, labels[e.EndpointID])
	}
	s.noteLimit(more)
	return nil
}

// printAuditEntry wraps what is long. A table would clip the very names that are asked for.
func (s *session) printAuditEntry(e cluster.AuditEntry, endpoint string) {
	text := e.Action
	if e.EndpointID != "" {
		text += " " + endpoint
	}
	if e.Tenant != "" {
		text += " (tenant " + e.Tenant + ")"
	}
	s.out.Hanging(e.At.Local().Format(time.DateTime)+"  ", text+" by "+e.Actor)
	for _, key := range slices.Sorted(maps.Keys(e.Changes)) {
		change := describeValue(e.Changes[key].To)
		if from := describeValue(e.Changes[key].From); from != noValue {
			change = from + " → " + change
		}
		s.out.Hanging("  "+display.Clip(key, 20)+": ", change)
	}
}

const noValue = "(none)"

func describeValue(value json.RawMessage) string {
	var text string
	if len(value) > 0 && json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return cmp.Or(text, noValue)
}
