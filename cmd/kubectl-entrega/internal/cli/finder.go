package plugin

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	entregav1 "github.com/entrega-dev/entrega/api/v1"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/cluster"
	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

// shownCandidates bounds the endpoints that an error lists.
const shownCandidates = 5

var idPattern = regexp.MustCompile(`^(?i)([a-z]{3}_)([0-9a-z]{26})$`)

// asID returns an id as the dispatcher writes it, if the text is one with that prefix.
func asID(prefix, text string) (string, bool) {
	parts := idPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || !strings.EqualFold(parts[1], prefix) {
		return "", false
	}
	return prefix + strings.ToUpper(parts[2]), true
}

func isObjectName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

func (s *session) addTenantFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(&s.tenant, "tenant", usage)
}

// findsEndpoint prepares a command whose argument is an endpoint.
func (s *session) findsEndpoint(cmd *cobra.Command) *cobra.Command {
	cmd.Long += "\n\nNAME is an endpoint's name, id, externalId or display name."
	if cmd.Flags().Lookup("tenant") == nil {
		s.addTenantFlag(cmd, "Look for NAME among this tenant's endpoints")
	}
	return cmd
}

// onEndpoint is online for a command that needs the name of its argument's WebhookEndpoint. Without an argument, that is empty.
func (s *session) onEndpoint(run func(ctx context.Context, name string) error) func(*cobra.Command, []string) error {
	return s.online(func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return run(ctx, "")
		}
		obj, err := s.findEndpoint(ctx, args[0])
		switch {
		case obj != nil:
			return run(ctx, obj.Name)
		case s.tenant == "" && isObjectName(args[0]) && (err == nil || apierrors.IsForbidden(err)):
			// The command may need no right to read endpoints, and says best what is missing.
			return run(ctx, args[0])
		default:
			return cmp.Or(err, s.endpointNotFound(args[0]))
		}
	})
}

// endpointID also takes the id of an endpoint that was deleted, since its records remain. It returns "" for "".
func (s *session) endpointID(ctx context.Context, text string) (string, error) {
	if id, ok := asID("whe_", text); ok || text == "" {
		return id, nil
	}
	obj, err := s.findEndpoint(ctx, text)
	if obj == nil {
		return "", cmp.Or(err, s.endpointNotFound(text))
	}
	return endpoint.IDOf(obj), nil
}

func (s *session) endpointNotFound(text string) error {
	if s.tenant != "" {
		return fmt.Errorf("endpoint %q of the tenant %q not found in the namespace %q", text, s.tenant, s.client.Namespace)
	}
	return fmt.Errorf("endpoint %q not found in the namespace %q", text, s.client.Namespace)
}

// findEndpoint tries a text as a name, an id, an externalId and a display name, in that order. It returns nil if none fits.
func (s *session) findEndpoint(ctx context.Context, text string) (*entregav1.WebhookEndpoint, error) {
	otherTenant := func(obj entregav1.WebhookEndpoint) bool { return s.tenant != "" && obj.Spec.Tenant != string(s.tenant) }
	if isObjectName(text) {
		obj, err := s.client.Endpoint(ctx, text)
		if err == nil && !otherTenant(*obj) || err != nil && !cluster.Missing(err) {
			return obj, err
		}
	}
	id, _ := asID("whe_", text)
	values := map[cluster.Field]string{cluster.ID: id, cluster.ExternalID: text, cluster.DisplayName: text}
	for _, field := range []cluster.Field{cluster.ID, cluster.ExternalID, cluster.DisplayName} {
		if values[field] == "" {
			continue
		}
		found, err := s.client.EndpointsWith(ctx, "", field, values[field])
		switch found = slices.DeleteFunc(found, otherTenant); {
		case err != nil:
			return nil, err
		case len(found) == 1:
			return &found[0], nil
		case len(found) > 1:
			return nil, ambiguous(text, found)
		}
	}
	return nil, nil
}

func ambiguous(text string, found []entregav1.WebhookEndpoint) error {
	var names []string
	for _, obj := range found[:min(len(found), shownCandidates)] {
		names = append(names, fmt.Sprintf("%s (tenant %s)", obj.Name, cmp.Or(obj.Spec.Tenant, "none")))
	}
	if len(found) > shownCandidates {
		names = append(names, "…")
	}
	return display.Advise("Add --tenant, or give one of these names: " + strings.Join(names, ", ")).
		For(fmt.Errorf("%q fits %s endpoints", text, display.Number(int64(len(found)))))
}
