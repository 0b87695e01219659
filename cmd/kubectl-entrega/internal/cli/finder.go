package cli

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

// AsID returns an id as the dispatcher writes it, if the text is one with that prefix.
func AsID(prefix, text string) (string, bool) {
	parts := idPattern.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || !strings.EqualFold(parts[1], prefix) {
		return "", false
	}
	return prefix + strings.ToUpper(parts[2]), true
}

// IsObjectName reports whether a text can be the name of a Kubernetes object.
func IsObjectName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

// Finder finds the endpoint that a user has named, among those of --tenant if that is given.
type Finder struct {
	Conn   *Connection
	Tenant Word
}

// AddTenantFlag adds --tenant.
func (f *Finder) AddTenantFlag(cmd *cobra.Command, usage string) {
	cmd.Flags().Var(&f.Tenant, "tenant", usage)
}

// TakesEndpoint adds help, completion and --tenant to a command whose argument is an endpoint.
func (f *Finder) TakesEndpoint(cmd *cobra.Command) *cobra.Command {
	cmd.Long += "\n\nNAME is an endpoint's name, id, externalId or display name."
	cmd.ValidArgsFunction = f.Conn.CompleteOne(f.Conn.EndpointNames)
	if cmd.Flags().Lookup("tenant") == nil {
		f.AddTenantFlag(cmd, "Look for NAME among this tenant's endpoints")
	}
	return cmd
}

// OnEndpoint returns a command's body that calls run with the name of its argument's WebhookEndpoint, or with "" if there is no argument.
func (f *Finder) OnEndpoint(run func(ctx context.Context, name string) error) func(*cobra.Command, []string) error {
	return f.Conn.Online(func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return run(ctx, "")
		}
		obj, err := f.find(ctx, args[0])
		switch {
		case obj != nil:
			return run(ctx, obj.Name)
		case f.Tenant == "" && IsObjectName(args[0]) && (err == nil || apierrors.IsForbidden(err)):
			// The command may work without the right to read endpoints. If it fails, its own error is more precise.
			return run(ctx, args[0])
		default:
			return cmp.Or(err, f.notFound(args[0]))
		}
	})
}

// EndpointID returns the id of the endpoint that a text names, or "" for "". An id is not looked up, since the
// records of a deleted endpoint remain.
func (f *Finder) EndpointID(ctx context.Context, text string) (string, error) {
	if id, ok := AsID("whe_", text); ok || text == "" {
		return id, nil
	}
	obj, err := f.find(ctx, text)
	if obj == nil {
		return "", cmp.Or(err, f.notFound(text))
	}
	return endpoint.IDOf(obj), nil
}

func (f *Finder) notFound(text string) error {
	if f.Tenant != "" {
		return fmt.Errorf("endpoint %q of the tenant %q not found in the namespace %q", text, f.Tenant, f.Conn.Client.Namespace)
	}
	return fmt.Errorf("endpoint %q not found in the namespace %q", text, f.Conn.Client.Namespace)
}

// find tries a text as a name, an id, an externalId and a display name, in that order. It returns nil if none fits.
func (f *Finder) find(ctx context.Context, text string) (*entregav1.WebhookEndpoint, error) {
	otherTenant := func(obj entregav1.WebhookEndpoint) bool { return f.Tenant != "" && obj.Spec.Tenant != string(f.Tenant) }
	if IsObjectName(text) {
		obj, err := f.Conn.Client.Endpoint(ctx, text)
		if err == nil && !otherTenant(*obj) || err != nil && !cluster.Missing(err) {
			return obj, err
		}
	}
	id, _ := AsID("whe_", text)
	values := map[cluster.Field]string{cluster.ID: id, cluster.ExternalID: text, cluster.DisplayName: text}
	for _, field := range []cluster.Field{cluster.ID, cluster.ExternalID, cluster.DisplayName} {
		if values[field] == "" {
			continue
		}
		found, err := f.Conn.Client.EndpointsWith(ctx, "", field, values[field])
		found = slices.DeleteFunc(found, otherTenant)
		switch {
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
		For(fmt.Errorf("%q fits %s endpoints", text, display.Number(len(found))))
}
