package plugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/entrega-dev/entrega/cmd/kubectl-entrega/internal/display"
	"github.com/entrega-dev/entrega/internal/endpoint"
)

const keyPrefix = "sk_live_"

// Entries of an API key's Secret.
const (
	keyEntry       = "key"
	scopesEntry    = "scopes"
	tenantEntry    = "tenant"
	rateLimitEntry = "rateLimit"
)

const publishScope = "publish"

var allScopes = []string{publishScope, "read", "manage"}

// apiKey is what -o prints for a key.
type apiKey struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Scopes    []string `json:"scopes"`
	Tenant    string   `json:"tenant,omitempty"`
	// RateLimit is in requests a second.
	RateLimit float64     `json:"rateLimit,omitempty"`
	CreatedAt metav1.Time `json:"createdAt"`
	// Key is set only by "key create".
	Key string `json:"key,omitempty"`
	// LastUsedAt is set only by "key list", for a key that has been used.
	LastUsedAt *metav1.Time `json:"lastUsedAt,omitempty"`

	useKnown bool
}

func newKeyCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Create, list and revoke keys for the REST API",
		Example: `  kubectl entrega key create shop --scopes publish
  kubectl entrega key list
  kubectl entrega key revoke shop`,
		// Without these two, cobra answers a misspelt subcommand with help and exit code 0.
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newKeyCreateCommand(s), newKeyListCommand(s), newKeyRevokeCommand(s))
	return cmd
}

func newKeyCreateCommand(s *session) *cobra.Command {
	var scopes, tenant, rateLimit word
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a key, and show it once",
		Long: `Create a key for the namespace, as a Secret called NAME. The key alone goes to
standard output, and no command of this plugin shows it again.`,
		Example: `  # A key that can only publish
  KEY=$(kubectl entrega key create shop --scopes publish)

  # A key with which a customer manages their own endpoints
  kubectl entrega key create acme --tenant acme --rate-limit 10`,
		Args: takes(0, 1),
		RunE: s.online(func(ctx context.Context, args []string) error {
			return s.createKey(ctx, strings.Join(args, ""), string(scopes), strings.TrimSpace(string(tenant)), string(rateLimit))
		}),
	}
	cmd.Flags().Var(&scopes, "scopes", "Some of publish,read,manage (default all)")
	cmd.Flags().Var(&tenant, "tenant", "Limit the key to this tenant; it cannot publish")
	cmd.Flags().Var(&rateLimit, "rate-limit", "Requests a second, with a burst of twice that (default no limit)")
	completeWith(cmd, "scopes", allScopes...)
	return cmd
}

func (s *session) createKey(ctx context.Context, name, scopes, tenant, rateLimit string) error {
	entries := map[string]string{keyEntry: keyPrefix + rand.Text()}
	if tenant != "" {
		entries[tenantEntry] = tenant
	}
	if rateLimit != "" {
		if _, err := endpoint.ParseKeyRateLimit(rateLimit); err != nil {
			return fmt.Errorf("--rate-limit %w, not %q", err, rateLimit)
		}
		entries[rateLimitEntry] = strings.TrimSpace(rateLimit)
	}
	if scopes != "" {
		names := splitScopes(scopes)
		if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(allScopes, name) }) {
			return fmt.Errorf("--scopes may list only publish, read and manage, not %q", scopes)
		}
		if tenant != "" && slices.Contains(names, publishScope) {
			return errors.New("a tenant's key cannot publish; leave out --tenant or the scope publish")
		}
		entries[scopesEntry] = strings.Join(names, ",")
	}
	secret, err := s.client.CreateKey(ctx, name, entries)
	if err != nil {
		return err
	}
	key := describeKey(secret)
	key.Key = entries[keyEntry]
	return s.show(key, func() {
		s.log.Textf("Created the key %s. It is shown only this once.", key.Name)
		s.out.Line(key.Key)
	})
}

func newKeyListCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List keys, without their values",
		Example: "  kubectl entrega key list -A",
		Args:    takes(0, 0),
		RunE: s.online(func(ctx context.Context, _ []string) error {
			secrets, err := s.client.Keys(ctx)
			if err != nil {
				return err
			}
			keys := make([]apiKey, len(secrets))
			for i := range secrets {
				keys[i] = describeKey(&secrets[i])
			}
			s.addLastUse(ctx, keys)
			return s.show(listOf(keys), func() { s.printKeys(keys) })
		}),
	}
	s.addAllNamespacesFlag(cmd)
	return cmd
}

func (s *session) printKeys(keys []apiKey) {
	if len(keys) == 0 {
		s.log.Textf("There are no keys in %s.", s.where())
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "SCOPES", "TENANT", "AGE"}}
	for _, key := range keys {
		rows = append(rows, []string{
			key.Namespace, key.Name, cmp.Or(strings.Join(key.Scopes, ","), "none"), cmp.Or(key.Tenant, "-"), display.Age(key.CreatedAt.Time),
		})
	}
	addColumn(rows, "RATE LIMIT", func(i int) string {
		if keys[i].RateLimit == 0 {
			return ""
		}
		return strconv.FormatFloat(keys[i].RateLimit, 'f', -1, 64) + "/s"
	})
	addColumn(rows, "LAST USED", func(i int) string {
		switch key := keys[i]; {
		case key.LastUsedAt != nil:
			return display.Age(key.LastUsedAt.Time) + " ago"
		case key.useKnown:
			return "never"
		default:
			return "?"
		}
	})
	s.printTable(display.Layout{Clip: []string{"TENANT"}}, rows)
}

// addLastUse only warns of a failure: keys must be listed, so that they can be revoked, while the dispatcher is down.
func (s *session) addLastUse(ctx context.Context, keys []apiKey) {
	byNamespace := map[string]map[string]*apiKey{}
	for i := range keys {
		key := &keys[i]
		if byNamespace[key.Namespace] == nil {
			byNamespace[key.Namespace] = map[string]*apiKey{}
		}
		byNamespace[key.Namespace][key.Name] = key
	}
	var failure error
	for namespace, byName := range byNamespace {
		uses, err := s.client.In(namespace).KeyUses(ctx)
		failure = cmp.Or(failure, err)
		for _, key := range byName {
			key.useKnown = err == nil
		}
		for _, use := range uses {
			// An earlier use was that of another key with the same name.
			if key := byName[use.Name]; key != nil && !use.LastUsedAt.Before(key.CreatedAt.Time) {
				key.LastUsedAt = new(metav1.NewTime(use.LastUsedAt))
			}
		}
	}
	if failure != nil {
		s.warnf("cannot tell when keys were last used: %s", failure)
	}
}

func newKeyRevokeCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:               "revoke NAME...",
		Short:             "Revoke keys by deleting their Secrets",
		Example:           "  kubectl entrega key revoke shop",
		Args:              takes(1, unlimited),
		ValidArgsFunction: s.completeEach(s.keyNames),
		RunE:              s.online(s.revokeKeys),
	}
}

func (s *session) revokeKeys(ctx context.Context, names []string) error {
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, keyPrefix) }) {
		// Sent as a name, the key would end up in the API server's audit log.
		return display.Advise("For the names, run:", s.entrega("key", "list")).For(errors.New("give the key's name, not the key itself"))
	}
	var revoked []apiKey
	var errs []error
	for _, name := range names {
		if secret, err := s.client.RevokeKey(ctx, name); err != nil {
			errs = append(errs, err)
		} else {
			revoked = append(revoked, describeKey(secret))
		}
	}
	return errors.Join(append(errs, s.show(listOf(revoked), func() {
		for _, key := range revoked {
			s.out.Textf("Revoked the key %s.", key.Name)
		}
	}))...)
}

// describeKey gives the scopes that are in effect, which for a tenant's key never include publish.
func describeKey(secret *corev1.Secret) apiKey {
	key := apiKey{
		Namespace: secret.Namespace, Name: secret.Name, CreatedAt: secret.CreationTimestamp,
		Scopes: slices.Clone(allScopes), Tenant: strings.TrimSpace(endpoint.Entry(secret, tenantEntry)),
	}
	if _, narrowed := secret.Data[scopesEntry]; narrowed {
		key.Scopes = splitScopes(endpoint.Entry(secret, scopesEntry))
	}
	if _, narrowed := secret.Data[tenantEntry]; narrowed {
		// The dispatcher refuses a key whose tenant is empty.
		key.Scopes = slices.DeleteFunc(key.Scopes, func(scope string) bool { return scope == publishScope || key.Tenant == "" })
	}
	if _, limited := secret.Data[rateLimitEntry]; limited {
		var err error
		if key.RateLimit, err = endpoint.ParseKeyRateLimit(endpoint.Entry(secret, rateLimitEntry)); err != nil {
			// The dispatcher refuses this key too.
			key.Scopes = []string{}
		}
	}
	return key
}

func splitScopes(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" \t\r\n,;[]\"", r) })
}
